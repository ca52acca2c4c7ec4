// The C++ type behind each dtype, and the one definition of a cast between two of them.
// All of it is constexpr so that device code can call it, and both back ends round alike.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tensor/dtype.h"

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

// The first half of a cast: the same value as an int64_t, uint64_t, double or Complex<double>.
template <class T>
constexpr auto Widen(T value) {
  if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<int64_t>(value.byte != 0);
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<int64_t>(value);
  } else if constexpr (kIsHalf<T>) {
    return static_cast<double>(value.ToFloat());
  } else if constexpr (kIsComplex<T>) {
    return Complex<double>{value.re, value.im};
  } else {
    return static_cast<double>(value);
  }
}

// The integer part of `value` modulo 2^64, or zero for NaN and the infinities.
constexpr uint64_t WrapToInteger(double value) {
  if (value > -0x1p63 && value < 0x1p63) return static_cast<int64_t>(value);
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t shift = (bits >> 52 & 0x7FF) - 1023 - 52;
  const uint64_t magnitude = shift < 64 ? ((bits << 12 >> 12) | uint64_t{1} << 52) << shift : 0;
  return value < 0 ? 0 - magnitude : magnitude;
}

// A double that rounds to the same 16-bit float as the integer `value` does. Low bits that a
// double cannot hold collapse into one sticky bit, so they cannot round twice.
template <class Integer>
constexpr double WithStickyBit(Integer value) {
  const auto rough = static_cast<double>(value);
  if (rough > -0x1p53 && rough < 0x1p53) return rough;
  return static_cast<double>((value & 0xFFF) == 0 ? value : (value & ~Integer{0xFFF}) | 0x800);
}

// The second half of a cast, which rounds or wraps once. `Wide` is a type that Widen returns.
template <class T, class Wide>
constexpr T Narrow(Wide value) {
  if constexpr (kIsComplex<T>) {
    using Part = decltype(T::re);
    if constexpr (kIsComplex<Wide>) {
      return {static_cast<Part>(value.re), static_cast<Part>(value.im)};
    } else {
      return {static_cast<Part>(value), 0};
    }
  } else if constexpr (kIsComplex<Wide>) {
    if constexpr (std::is_same_v<T, Bool>) {
      return {value.re != 0 || value.im != 0};
    } else {
      return Narrow<T>(value.re);
    }
  } else if constexpr (std::is_same_v<T, Bool>) {
    return {value != 0};
  } else if constexpr (kIsHalf<T> && std::is_integral_v<Wide>) {
    return T::From(WithStickyBit(value));
  } else if constexpr (kIsHalf<T>) {
    return T::From(value);
  } else if constexpr (std::is_integral_v<T> && !std::is_integral_v<Wide>) {
    return static_cast<T>(WrapToInteger(value));
  } else {
    return static_cast<T>(value);
  }
}

template <class To, class From>
constexpr To Convert(From value) {
  return Narrow<To>(Widen(value));
}

}  // namespace tensift
