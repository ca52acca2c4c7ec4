// Arithmetic on one element that takes more than a line, as NumPy does it.
#pragma once

#include <cmath>
#include <complex>
#include <concepts>
#include <type_traits>

#include "core/tensor/element.h"

// For what both back ends call. constexpr will not do, since <cmath> is not.
#ifdef __CUDACC__
#define TENSIFT_ON_BOTH __host__ __device__ __forceinline__
#else
#define TENSIFT_ON_BOTH inline
#endif

namespace tensift {

// Integers wrap around, which signed ones may not do in C++, nor the ints that small ones become.
template <class T>
constexpr auto Wrapping(T value) {
  if constexpr (std::integral<T>) {
    return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
  } else {
    return value;
  }
}

constexpr bool IsNotANumber(auto a) { return a != a; }  // NOLINT(misc-redundant-expression)

// Unlike ||, it has no branch, which would keep a loop from being vectorized.
constexpr bool Either(bool a, bool b) { return a | b; }

template <class T>
constexpr bool IsNotANumber(Complex<T> z) {
  return IsNotANumber(z.re) || IsNotANumber(z.im);
}

// ---- Division that rounds down.

template <class T>
struct Division {
  T quotient;
  T remainder;  // It has the divisor's sign.
};

// Neither division by zero nor the least integer's by -1 may trap.
template <std::integral T>
constexpr Division<T> DivideDown(T a, T b) {
  if (b == 0) return {0, 0};
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return {static_cast<T>(-Wrapping(a)), 0};
    if (a % b != 0 && (a < 0) != (b < 0)) {
      return {static_cast<T>(a / b - 1), static_cast<T>(a % b + b)};
    }
  }
  return {static_cast<T>(a / b), static_cast<T>(a % b)};
}

template <std::floating_point T>
TENSIFT_ON_BOTH Division<T> DivideDown(T a, T b) {
  T remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  T nearly_whole = (a - remainder) / b;
  if (remainder == 0) {
    remainder = std::copysign(T{0}, b);
  } else if ((b < 0) != (remainder < 0)) {
    remainder += b;
    nearly_whole -= 1;
  }
  if (nearly_whole == 0) return {std::copysign(T{0}, a / b), remainder};
  const T below = std::floor(nearly_whole);
  return {nearly_whole - below > T{0.5} ? below + 1 : below, remainder};
}

// ---- Complex numbers. Unlike std::complex, they recover no infinity from a NaN.

template <class T>
constexpr Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class T>
constexpr Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class T>
constexpr Complex<T> operator-(Complex<T> a) {
  return {-a.re, -a.im};
}

template <class T>
constexpr Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Smith's method, which scales by the divisor's larger part so that nothing overflows on the way.
template <class T>
TENSIFT_ON_BOTH Complex<T> operator/(Complex<T> a, Complex<T> b) {
  if (b.re == 0 && b.im == 0) return {a.re / std::abs(b.re), a.im / std::abs(b.re)};
  if (std::abs(b.re) >= std::abs(b.im)) {
    const T ratio = b.im / b.re;
    const T scale = 1 / (b.re + b.im * ratio);
    return {(a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale};
  }
  const T ratio = b.re / b.im;
  const T scale = 1 / (b.im + b.re * ratio);
  return {(a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale};
}

// By real part, then imaginary. One with a NaN is less than none, and none is less than it.
template <class T>
constexpr bool operator<(Complex<T> a, Complex<T> b) {
  return a.re == b.re ? a.im < b.im : a.re < b.re && !IsNotANumber(a) && !IsNotANumber(b);
}

// ---- Powers.

// `exponent` is not negative.
template <class T>
constexpr T PowerBySquaring(T one, T base, uint64_t exponent) {
  T power = (exponent & 1) != 0 ? base : one;
  while ((exponent >>= 1) != 0) {
    base = base * base;
    if ((exponent & 1) != 0) power = power * base;
  }
  return power;
}

// exp(b * log(a)). A GPU has no function for it.
TENSIFT_ON_BOTH Complex<double> PowerByLogarithm(Complex<double> a, Complex<double> b) {
#ifdef __CUDA_ARCH__
  const Complex<double> z =
      b * Complex<double>{std::log(std::hypot(a.re, a.im)), std::atan2(a.im, a.re)};
  const double size = std::exp(z.re);
  return {size * std::cos(z.im), z.im == 0 ? z.im : size * std::sin(z.im)};
#else
  const std::complex<double> z = std::pow(std::complex(a.re, a.im), std::complex(b.re, b.im));
  return {z.real(), z.imag()};
#endif
}

template <class T>
TENSIFT_ON_BOTH Complex<T> ComplexPower(Complex<T> a, Complex<T> b) {
  constexpr Complex<T> kOne{1, 0};
  if (b.re == 0 && b.im == 0) return kOne;
  if (a.re == 0 && a.im == 0) return b.re > 0 ? Complex<T>{} : Complex<T>{NAN, NAN};
  if (b.im == 0 && std::abs(b.re) < 100 && b.re == std::trunc(b.re)) {
    if (b.re == 2) return a * a;  // Multiplying by one would turn an infinity into a NaN.
    const Complex<T> power = PowerBySquaring(kOne, a, static_cast<int64_t>(std::abs(b.re)));
    return b.re < 0 ? kOne / power : power;
  }
  const auto [re, im] = PowerByLogarithm({a.re, a.im}, {b.re, b.im});
  return {static_cast<T>(re), static_cast<T>(im)};
}

}  // namespace tensift
