// What the elementwise primitives do to one element. constexpr, so that device code can call it.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/tensor/cast.h"

namespace tensift::kernels {

// The greater-than relations are these with their operands swapped.
enum class Relation { kEqual, kNotEqual, kLess, kLessEqual };

enum class Gate { kAnd, kOr, kXor };

enum class Function { kAdd, kSubtract, kMultiply, kDivide, kNegative, kAbs };

template <class T>
constexpr bool Holds(Relation relation, T a, T b) {
  if (relation == Relation::kEqual) return a == b;
  if (relation == Relation::kNotEqual) return a != b;
  return relation == Relation::kLess ? a < b : a <= b;
}

// NumPy orders complex numbers by real part, then imaginary, and leaves any with a NaN unordered.
template <class T>
constexpr bool Holds(Relation relation, Complex<T> a, Complex<T> b) {
  if (relation == Relation::kNotEqual) return a.re != b.re || a.im != b.im;
  if (a.re == b.re) return Holds(relation, a.im, b.im);
  return relation != Relation::kEqual && a.re < b.re && a.im == a.im && b.im == b.im;
}

constexpr uint64_t Combine(Gate gate, uint64_t a, uint64_t b) {
  if (gate == Gate::kAnd) return a & b;
  return gate == Gate::kOr ? a | b : a ^ b;
}

// Integers wrap around, and are never divided.
template <class T>
constexpr T Calculate(Function function, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    using Unsigned = std::make_unsigned_t<decltype(a + b)>;
    const auto x = static_cast<Unsigned>(a);
    const auto y = static_cast<Unsigned>(b);
    if (function == Function::kAdd) return static_cast<T>(x + y);
    if (function == Function::kSubtract) return static_cast<T>(x - y);
    if (function == Function::kMultiply) return static_cast<T>(x * y);
    return function == Function::kAbs && a > 0 ? a : static_cast<T>(0 - x);
  } else {
    using Unsigned = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    if (function == Function::kAdd) return a + b;
    if (function == Function::kSubtract) return a - b;
    if (function == Function::kMultiply) return a * b;
    if (function == Function::kDivide) return a / b;
    if (function == Function::kNegative) return -a;
    return std::bit_cast<T>(std::bit_cast<Unsigned>(a) << 1 >> 1);
  }
}

}  // namespace tensift::kernels
