// The table of elementwise functions: each one's row, and what it does to an element.
#pragma once

#include <cmath>
#include <concepts>
#include <numbers>
#include <utility>

#include "core/program/functions.h"
#include "core/program/scalar_math.h"

namespace tensift {

// `Of` takes floats, doubles, and the integers and complex numbers that the row allows. Narrower
// floats compute as floats, and are rounded after each function. Unless the row says that it is
// long, `Of` has no branch that would keep a compiler from vectorising it.
template <Function>
struct Definition;

constexpr FunctionRow WithComplex(FunctionRow row) {
  row.takes_complex = true;
  return row;
}

constexpr FunctionRow Long(FunctionRow row) {
  row.is_long = true;
  return row;
}

template <>
struct Definition<Function::kAdd> {
  static constexpr FunctionRow kRow = WithComplex({"add", 2, DTypeRule::kPromoted, "+"});
  static constexpr auto Of(auto a, auto b) { return Wrapping(a) + Wrapping(b); }
};

template <>
struct Definition<Function::kSubtract> {
  static constexpr FunctionRow kRow = WithComplex({"subtract", 2, DTypeRule::kNoBools, "-"});
  static constexpr auto Of(auto a, auto b) { return Wrapping(a) - Wrapping(b); }
};

template <>
struct Definition<Function::kMultiply> {
  static constexpr FunctionRow kRow = WithComplex({"multiply", 2, DTypeRule::kPromoted, "*"});
  static constexpr auto Of(auto a, auto b) { return Wrapping(a) * Wrapping(b); }
};

template <>
struct Definition<Function::kDivide> {
  static constexpr FunctionRow kRow = WithComplex({"divide", 2, DTypeRule::kFloat64, "/"});
  static TENSIFT_ON_BOTH auto Of(auto a, auto b) { return a / b; }
};

template <>
struct Definition<Function::kNegative> {
  static constexpr FunctionRow kRow = WithComplex({"negative", 1, DTypeRule::kNoBools, "-"});
  static constexpr auto Of(auto a) { return -Wrapping(a); }
};

// That of a complex number is the hypot of its parts.
template <>
struct Definition<Function::kAbs> {
  static constexpr FunctionRow kRow{"abs", 1, DTypeRule::kPromoted, "abs"};
  static constexpr auto Of(std::integral auto a) { return a > 0 ? Wrapping(a) : -Wrapping(a); }
  static TENSIFT_ON_BOTH auto Of(std::floating_point auto a) { return std::abs(a); }
};

template <>
struct Definition<Function::kSqrt> {
  static constexpr FunctionRow kRow{"sqrt", 1, DTypeRule::kSmallestFloat};
  static TENSIFT_ON_BOTH auto Of(auto a) { return std::sqrt(a); }
};

// A NaN on either side is the result. Of two zeros, whatever their signs, it is b.
template <>
struct Definition<Function::kMinimum> {
  static constexpr FunctionRow kRow = WithComplex({"minimum", 2, DTypeRule::kPromoted});
  static constexpr auto Of(auto a, auto b) { return Either(a < b, IsNotANumber(a)) ? a : b; }
};

template <>
struct Definition<Function::kMaximum> {
  static constexpr FunctionRow kRow = WithComplex({"maximum", 2, DTypeRule::kPromoted});
  static constexpr auto Of(auto a, auto b) { return Either(b < a, IsNotANumber(a)) ? a : b; }
};

template <>
struct Definition<Function::kPower> {
  static constexpr FunctionRow kRow =
      Long(WithComplex({"power", 2, DTypeRule::kBoolsAsInt8, "**"}));
  static constexpr auto Of(std::integral auto a, std::integral auto b) {
    return PowerBySquaring<uint64_t>(1, a, b);
  }
  template <std::floating_point T>
  static TENSIFT_ON_BOTH T Of(T a, T b) {
    return std::pow(a, b);
  }
  template <class T>
  static TENSIFT_ON_BOTH Complex<T> Of(Complex<T> a, Complex<T> b) {
    return ComplexPower(a, b);
  }
};

template <>
struct Definition<Function::kFloorDivide> {
  static constexpr FunctionRow kRow = Long({"floor_divide", 2, DTypeRule::kBoolsAsInt8, "//"});
  static TENSIFT_ON_BOTH auto Of(auto a, auto b) { return DivideDown(a, b).quotient; }
};

template <>
struct Definition<Function::kRemainder> {
  static constexpr FunctionRow kRow = Long({"remainder", 2, DTypeRule::kBoolsAsInt8, "%"});
  static TENSIFT_ON_BOTH auto Of(auto a, auto b) { return DivideDown(a, b).remainder; }
};

template <>
struct Definition<Function::kFmod> {
  static constexpr FunctionRow kRow = Long({"fmod", 2, DTypeRule::kBoolsAsInt8});
  template <std::integral T>
  static constexpr T Of(T a, T b) {
    return b == 0 || std::cmp_equal(b, -1) ? 0 : a % b;
  }
  template <std::floating_point T>
  static TENSIFT_ON_BOTH T Of(T a, T b) {
    return std::fmod(a, b);
  }
};

template <>
struct Definition<Function::kBitwiseAnd> {
  static constexpr FunctionRow kRow{"bitwise_and", 2, DTypeRule::kBitwise, "&"};
  static constexpr auto Of(auto a, auto b) { return a & b; }
};

template <>
struct Definition<Function::kBitwiseOr> {
  static constexpr FunctionRow kRow{"bitwise_or", 2, DTypeRule::kBitwise, "|"};
  static constexpr auto Of(auto a, auto b) { return a | b; }
};

template <>
struct Definition<Function::kBitwiseXor> {
  static constexpr FunctionRow kRow{"bitwise_xor", 2, DTypeRule::kBitwise, "^"};
  static constexpr auto Of(auto a, auto b) { return a ^ b; }
};

template <>
struct Definition<Function::kInvert> {
  static constexpr FunctionRow kRow{"invert", 1, DTypeRule::kBitwise, "~"};
  static constexpr auto Of(auto a) { return ~a; }
};

// A negative count is a very large one.
template <>
struct Definition<Function::kLeftShift> {
  static constexpr FunctionRow kRow{"left_shift", 2, DTypeRule::kShift, "<<"};
  static constexpr auto Of(auto a, auto b) {
    return Wrapping(b) < 8 * sizeof a ? Wrapping(a) << b : 0;
  }
};

template <>
struct Definition<Function::kRightShift> {
  static constexpr FunctionRow kRow{"right_shift", 2, DTypeRule::kShift, ">>"};
  static constexpr auto Of(auto a, auto b) {
    return Wrapping(b) < 8 * sizeof a ? a >> b : a >> (8 * sizeof a - 1) >> 1;
  }
};

template <>
struct Definition<Function::kSquare> {
  static constexpr FunctionRow kRow = WithComplex({"square", 1, DTypeRule::kBoolsAsInt8});
  static constexpr auto Of(auto a) { return Wrapping(a) * Wrapping(a); }
};

template <>
struct Definition<Function::kConjugate> {
  static constexpr FunctionRow kRow = WithComplex({"conjugate", 1, DTypeRule::kBoolsAsInt8});
  static constexpr auto Of(auto a) { return a; }
  template <class T>
  static constexpr Complex<T> Of(Complex<T> z) {
    return {z.re, -z.im};
  }
};

template <>
struct Definition<Function::kSign> {
  static constexpr FunctionRow kRow{"sign", 1, DTypeRule::kNoBools};
  template <class T>
  static constexpr T Of(T a) {
    return a > 0 ? T{1} : a == 0 ? T{0} : IsNotANumber(a) ? a : static_cast<T>(-1);
  }
};

template <>
struct Definition<Function::kCopysign> {
  static constexpr FunctionRow kRow{"copysign", 2, DTypeRule::kSmallestFloat};
  static TENSIFT_ON_BOTH auto Of(auto a, auto b) { return std::copysign(a, b); }
};

template <>
struct Definition<Function::kFloor> {
  static constexpr FunctionRow kRow{"floor", 1, DTypeRule::kPromoted};
  static constexpr auto Of(std::integral auto a) { return a; }
  static TENSIFT_ON_BOTH auto Of(std::floating_point auto a) { return std::floor(a); }
};

template <>
struct Definition<Function::kCeil> {
  static constexpr FunctionRow kRow{"ceil", 1, DTypeRule::kPromoted};
  static constexpr auto Of(std::integral auto a) { return a; }
  static TENSIFT_ON_BOTH auto Of(std::floating_point auto a) { return std::ceil(a); }
};

template <>
struct Definition<Function::kTrunc> {
  static constexpr FunctionRow kRow{"trunc", 1, DTypeRule::kPromoted};
  static constexpr auto Of(std::integral auto a) { return a; }
  static TENSIFT_ON_BOTH auto Of(std::floating_point auto a) { return std::trunc(a); }
};

template <>
struct Definition<Function::kRint> {
  static constexpr FunctionRow kRow{"rint", 1, DTypeRule::kSmallestFloat};
  static TENSIFT_ON_BOTH auto Of(auto a) { return std::rint(a); }
};

template <>
struct Definition<Function::kFmin> {
  static constexpr FunctionRow kRow = WithComplex({"fmin", 2, DTypeRule::kPromoted});
  static constexpr auto Of(auto a, auto b) { return Either(a < b, IsNotANumber(b)) ? a : b; }
};

template <>
struct Definition<Function::kFmax> {
  static constexpr FunctionRow kRow = WithComplex({"fmax", 2, DTypeRule::kPromoted});
  static constexpr auto Of(auto a, auto b) { return Either(b < a, IsNotANumber(b)) ? a : b; }
};

template <>
struct Definition<Function::kDeg2rad> {
  static constexpr FunctionRow kRow{"deg2rad", 1, DTypeRule::kSmallestFloat};
  template <class T>
  static constexpr T Of(T a) {
    return a * (std::numbers::pi_v<T> / 180);
  }
};

template <>
struct Definition<Function::kRad2deg> {
  static constexpr FunctionRow kRow{"rad2deg", 1, DTypeRule::kSmallestFloat};
  template <class T>
  static constexpr T Of(T a) {
    return a * (180 / std::numbers::pi_v<T>);
  }
};

template <>
struct Definition<Function::kLogaddexp> {
  static constexpr FunctionRow kRow = Long({"logaddexp", 2, DTypeRule::kSmallestFloat});
  template <class T>
  static TENSIFT_ON_BOTH T Of(T a, T b) {
    if (a == b) return a + std::numbers::ln2_v<T>;  // Also for infinities.
    return (a > b ? a : b) + std::log1p(std::exp(-std::abs(a - b)));
  }
};

// Where one side is too short to count, CUDA's may round the largest float up to infinity.
template <>
struct Definition<Function::kHypot> {
  static constexpr FunctionRow kRow = Long({"hypot", 2, DTypeRule::kSmallestFloat});
  template <class T>
  static TENSIFT_ON_BOTH T Of(T a, T b) {
    constexpr T kTooShort = sizeof(T) == sizeof(float) ? 0x1p-13 : 0x1p-27;
    if (std::abs(b) < std::abs(a) * kTooShort) return std::abs(a);
    return std::abs(a) < std::abs(b) * kTooShort ? std::abs(b) : std::hypot(a, b);
  }
};

// A function of floats that is the C library's `c_name`. The CPU runs SLEEF's, and a GPU CUDA's.
#define TENSIFT_FROM_LIBRARY(function, name, arity, c_name)                               \
  template <>                                                                             \
  struct Definition<Function::function> {                                                 \
    static constexpr FunctionRow kRow = Long({name, arity, DTypeRule::kSmallestFloat});   \
    static TENSIFT_ON_BOTH auto Of(auto... operands) { return std::c_name(operands...); } \
  }

TENSIFT_FROM_LIBRARY(kExp, "exp", 1, exp);
TENSIFT_FROM_LIBRARY(kExp2, "exp2", 1, exp2);
TENSIFT_FROM_LIBRARY(kExpm1, "expm1", 1, expm1);
TENSIFT_FROM_LIBRARY(kLog, "log", 1, log);
TENSIFT_FROM_LIBRARY(kLog2, "log2", 1, log2);
TENSIFT_FROM_LIBRARY(kLog10, "log10", 1, log10);
TENSIFT_FROM_LIBRARY(kLog1p, "log1p", 1, log1p);
TENSIFT_FROM_LIBRARY(kCbrt, "cbrt", 1, cbrt);
TENSIFT_FROM_LIBRARY(kSin, "sin", 1, sin);
TENSIFT_FROM_LIBRARY(kCos, "cos", 1, cos);
TENSIFT_FROM_LIBRARY(kTan, "tan", 1, tan);
TENSIFT_FROM_LIBRARY(kArcsin, "arcsin", 1, asin);
TENSIFT_FROM_LIBRARY(kArccos, "arccos", 1, acos);
TENSIFT_FROM_LIBRARY(kArctan, "arctan", 1, atan);
TENSIFT_FROM_LIBRARY(kSinh, "sinh", 1, sinh);
TENSIFT_FROM_LIBRARY(kCosh, "cosh", 1, cosh);
TENSIFT_FROM_LIBRARY(kTanh, "tanh", 1, tanh);
TENSIFT_FROM_LIBRARY(kArcsinh, "arcsinh", 1, asinh);
TENSIFT_FROM_LIBRARY(kArccosh, "arccosh", 1, acosh);
TENSIFT_FROM_LIBRARY(kArctanh, "arctanh", 1, atanh);
TENSIFT_FROM_LIBRARY(kArctan2, "arctan2", 2, atan2);

#undef TENSIFT_FROM_LIBRARY

// ---- What follows from the definitions.

template <int kNumber>
concept IsDefined = requires { Definition<Function{kNumber}>::kRow; };
static_assert(!IsDefined<kFunctionCount + 1>, "kFunctionCount must count the last function");

// Calls `visit` with the Definition of `function`, which is among those from kFirst to kLast.
template <int kFirst = 1, int kLast = kFunctionCount, class Visitor>
constexpr decltype(auto) VisitFunction(Function function, Visitor&& visit) {
  if constexpr (kFirst == kLast) {
    return visit(Definition<Function{kFirst}>{});
  } else {
    constexpr int kMiddle = (kFirst + kLast) / 2;
    return function <= Function{kMiddle} ? VisitFunction<kFirst, kMiddle>(function, visit)
                                         : VisitFunction<kMiddle + 1, kLast>(function, visit);
  }
}

constexpr bool WorksInIntegers(DTypeRule rule) {
  return rule != DTypeRule::kFloat64 && rule != DTypeRule::kSmallestFloat;
}

constexpr bool WorksInFloats(DTypeRule rule) {
  return rule != DTypeRule::kBitwise && rule != DTypeRule::kShift;
}

// Whether the definition F is ever applied to elements of type T.
template <class F, class T>
concept WorksIn = (std::integral<T> && WorksInIntegers(F::kRow.rule)) ||
                  (std::floating_point<T> && WorksInFloats(F::kRow.rule)) ||
                  (kIsComplex<T> && F::kRow.takes_complex);

// Whether it then takes only a few instructions.
template <class F, class T>
concept IsBriefIn = WorksIn<F, T> && !F::kRow.is_long && !kIsComplex<T>;

// The definition F applied to a, and to b if it takes two operands.
template <class F, class T>
  requires WorksIn<F, T>
TENSIFT_ON_BOTH T Calculate(T a, [[maybe_unused]] T b) {
  if constexpr (F::kRow.arity == 1) {
    return static_cast<T>(F::Of(a));
  } else {
    return static_cast<T>(F::Of(a, b));
  }
}

}  // namespace tensift
