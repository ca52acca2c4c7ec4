// The C++ type behind each dtype. All of it is constexpr, so that device code can call it.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/tensor/dtype.h"

namespace tensift {

// Any non-zero byte is true, which a C++ bool may not hold.
struct Bool {
  uint8_t byte;
};

// A binary float that is narrower than a float32, with kFraction bits after the point. See
// FloatTraits for one that has no infinity.
template <class Bits, int kFraction, bool kHasInfinity = true>
struct ShortFloat {
  static constexpr int kBits = 8 * sizeof(Bits);
  static constexpr uint32_t kSign = 1U << (kBits - 1);
  static constexpr int kBias = (1 << (kBits - 2 - kFraction)) - 1;
  // The least magnitude that is not finite. What is too large becomes this.
  static constexpr uint32_t kOverflow = kSign - (kHasInfinity ? 1U << kFraction : 1);
  static constexpr uint32_t kNotANumber = kOverflow | 1U << (kFraction - 1);

  // Rounds to nearest, ties to even.
  static constexpr ShortFloat From(double value) {
    const auto wide = std::bit_cast<uint64_t>(value);
    const uint64_t sign = wide >> (64 - kBits) & kSign;
    const int exponent = static_cast<int>(wide >> 52 & 0x7FF) - 1023;
    if (value != value) return {static_cast<Bits>(sign | kNotANumber)};
    if (exponent < -kBias - kFraction) return {static_cast<Bits>(sign)};

    const int subnormal_shift = exponent < 1 - kBias ? 1 - kBias - exponent : 0;
    const int shift = 52 - kFraction + subnormal_shift;
    const uint64_t significand = (wide << 12 >> 12) | uint64_t{1} << 52;
    const uint64_t half = uint64_t{1} << (shift - 1);
    const uint64_t rounded = (significand + half - 1 + (significand >> shift & 1)) >> shift;
    // The leading one, and any carry out of the rounding, add into the exponent field.
    const uint64_t field = exponent + subnormal_shift + kBias - 1;
    const uint64_t magnitude = (field << kFraction) + rounded;
    return {static_cast<Bits>(sign | (magnitude < kOverflow ? magnitude : kOverflow))};
  }

  constexpr float ToFloat() const {
    const uint32_t own = bits & (kSign - 1);
    const uint32_t wide = (bits & kSign) << (32 - kBits) | own << (23 - kFraction);
    if (own >= kOverflow) return std::bit_cast<float>(wide | 0x7F800000);
    // Scaling rebiases the exponent, and normalises a subnormal on the way.
    return std::bit_cast<float>(wide) * std::bit_cast<float>((254U - kBias) << 23);
  }

  Bits bits;
};
using Float16 = ShortFloat<uint16_t, 10>;
using BFloat16 = ShortFloat<uint16_t, 7>;
using Float8E4M3FN = ShortFloat<uint8_t, 3, /*kHasInfinity=*/false>;
using Float8E5M2 = ShortFloat<uint8_t, 2>;

template <class T>
struct Complex {
  T re;
  T im;
};

template <class T>
inline constexpr bool kIsShortFloat = requires { T::kOverflow; };
template <class T>
inline constexpr bool kIsComplex =
    std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;

// Calls `visit` with a zero of the type behind `dtype`.
template <class Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visit) {
  switch (dtype) {  // clang-format off
    case DType::kBool: return visit(Bool{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUInt8: return visit(uint8_t{});
    case DType::kUInt16: return visit(uint16_t{});
    case DType::kUInt32: return visit(uint32_t{});
    case DType::kUInt64: return visit(uint64_t{});
    case DType::kFloat16: return visit(Float16{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    case DType::kComplex64: return visit(Complex<float>{});
    case DType::kFloat8E4M3FN: return visit(Float8E4M3FN{});
    case DType::kFloat8E5M2: return visit(Float8E5M2{});
    case DType::kComplex128: break;
  }  // clang-format on
  return visit(Complex<double>{});
}

}  // namespace tensift
