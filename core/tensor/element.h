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

// A 16-bit binary float with kFraction bits after the point.
template <int kFraction>
struct Half {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr uint16_t kInfinity = 0x7FFF >> kFraction << kFraction;

  // Rounds to nearest, ties to even.
  static constexpr Half From(double value) {
    const auto wide = std::bit_cast<uint64_t>(value);
    const uint64_t sign = wide >> 48 & 0x8000;
    const int exponent = static_cast<int>(wide >> 52 & 0x7FF) - 1023;
    if (value != value) return {static_cast<uint16_t>(sign | kInfinity | 1 << (kFraction - 1))};
    if (exponent > kBias) return {static_cast<uint16_t>(sign | kInfinity)};
    if (exponent < -kBias - kFraction) return {static_cast<uint16_t>(sign)};

    const int subnormal_shift = exponent < 1 - kBias ? 1 - kBias - exponent : 0;
    const int shift = 52 - kFraction + subnormal_shift;
    const uint64_t significand = (wide << 12 >> 12) | uint64_t{1} << 52;
    const uint64_t half = uint64_t{1} << (shift - 1);
    const uint64_t rounded = (significand + half - 1 + (significand >> shift & 1)) >> shift;
    // The leading one, and any carry out of the rounding, add into the exponent field.
    const uint64_t field = exponent + subnormal_shift + kBias - 1;
    return {static_cast<uint16_t>(sign | ((field << kFraction) + rounded))};
  }

  constexpr float ToFloat() const {
    const uint32_t sign = (bits & 0x8000U) << 16;
    const uint32_t magnitude = (bits & 0x7FFFU) << (23 - kFraction);
    if ((bits & kInfinity) == kInfinity) return std::bit_cast<float>(sign | magnitude | 0x7F800000);
    // Scaling rebiases the exponent, and normalises a subnormal on the way.
    return std::bit_cast<float>(sign | magnitude) * std::bit_cast<float>((254U - kBias) << 23);
  }

  uint16_t bits;
};
using Float16 = Half<10>;
using BFloat16 = Half<7>;

template <class T>
struct Complex {
  T re;
  T im;
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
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
    case DType::kComplex128: break;
  }  // clang-format on
  return visit(Complex<double>{});
}

}  // namespace tensift
