// The one definition of a cast between two dtypes. Device code calls it too, so both back ends
// round alike.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/tensor/element.h"

namespace tensift {

// The first half of a cast: the same value as an int64_t, uint64_t, double or Complex<double>.
template <class T>
constexpr auto Widen(T value) {
  if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<int64_t>(value.byte != 0);
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<int64_t>(value);
  } else if constexpr (kIsShortFloat<T>) {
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

// A double that rounds to the same ShortFloat as the integer `value` does. Low bits that a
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
  } else if constexpr (kIsShortFloat<T> && std::is_integral_v<Wide>) {
    return T::From(WithStickyBit(value));
  } else if constexpr (kIsShortFloat<T>) {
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
