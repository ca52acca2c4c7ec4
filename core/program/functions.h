// The table of elementwise functions. The server, both back ends, the parser and the command line
// all read it, and know a function in no other way.
//
// To add one, give it the next number in tensift.v1.Arithmetic.Op and in Function, and write its
// Definition. The codec does not compile while the two enums' lengths differ.
#pragma once

#include <array>
#include <concepts>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tensift {

// Numbered as tensift.v1.Arithmetic.Op is.
enum class Function {
  kAdd = 1,
  kSubtract,
  kMultiply,
  kDivide,
  kNegative,
  kAbs,
  kSqrt,
  kMinimum,
  kMaximum,
};

// The dtype in which a function works, given the one to which its operands promote.
enum class DTypeRule {
  kPromoted,      // That one. Bools count as 0 and 1, and any result but 0 is true.
  kNoBools,       // The same, but bools are refused.
  kFloat64,       // Bools and integers become float64.
  kSmallestFloat  // They become the smallest float that holds their values, or else float64.
};

struct FunctionRow {
  std::string_view name;  // NumPy's.
  int arity;
  DTypeRule rule;
  // Python's own operator or built-in function, if it has one. Only that gives a weak number for
  // weak numbers: `1 / 3` is one, where `np.sqrt(2)` is a float64.
  std::string_view in_python = {};
};

// A function's row, and in `Of` what it does to elements. Those are floats, doubles, or integers if
// the rule allows them: float16 and bfloat16 compute as floats, and are rounded after each
// function. `Of` is constexpr so that device code can call it, and has no branch that would keep a
// compiler from vectorising it.
template <Function>
struct Definition;

// Integers wrap around, which signed ones may not do in C++, nor the ints that small ones become.
template <class T>
constexpr auto Wrapping(T value) {
  if constexpr (std::integral<T>) {
    return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
  } else {
    return value;
  }
}

template <>
struct Definition<Function::kAdd> {
  static constexpr FunctionRow kRow{"add", 2, DTypeRule::kPromoted, "+"};
  static constexpr auto Of(auto a, auto b) { return Wrapping(a) + Wrapping(b); }
};

template <>
struct Definition<Function::kSubtract> {
  static constexpr FunctionRow kRow{"subtract", 2, DTypeRule::kNoBools, "-"};
  static constexpr auto Of(auto a, auto b) { return Wrapping(a) - Wrapping(b); }
};

template <>
struct Definition<Function::kMultiply> {
  static constexpr FunctionRow kRow{"multiply", 2, DTypeRule::kPromoted, "*"};
  static constexpr auto Of(auto a, auto b) { return Wrapping(a) * Wrapping(b); }
};

template <>
struct Definition<Function::kDivide> {
  static constexpr FunctionRow kRow{"divide", 2, DTypeRule::kFloat64, "/"};
  static constexpr auto Of(auto a, auto b) { return a / b; }
};

template <>
struct Definition<Function::kNegative> {
  static constexpr FunctionRow kRow{"negative", 1, DTypeRule::kNoBools, "-"};
  static constexpr auto Of(auto a) { return -Wrapping(a); }
};

template <>
struct Definition<Function::kAbs> {
  static constexpr FunctionRow kRow{"abs", 1, DTypeRule::kPromoted, "abs"};
  static constexpr auto Of(auto a) { return a > 0 ? Wrapping(a) : -Wrapping(a); }
  static constexpr float Of(float a) { return __builtin_fabsf(a); }
  static constexpr double Of(double a) { return __builtin_fabs(a); }
};

template <>
struct Definition<Function::kSqrt> {
  static constexpr FunctionRow kRow{"sqrt", 1, DTypeRule::kSmallestFloat};
  static constexpr auto Of(std::same_as<float> auto a) { return __builtin_sqrtf(a); }
  static constexpr auto Of(std::same_as<double> auto a) { return __builtin_sqrt(a); }
};

constexpr bool IsNotANumber(auto a) { return a != a; }  // NOLINT(misc-redundant-expression)

// A NaN on either side is the result. Of two zeros, whatever their signs, it is b.
template <>
struct Definition<Function::kMinimum> {
  static constexpr FunctionRow kRow{"minimum", 2, DTypeRule::kPromoted};
  static constexpr auto Of(auto a, auto b) { return ((a < b) | IsNotANumber(a)) ? a : b; }
};

template <>
struct Definition<Function::kMaximum> {
  static constexpr FunctionRow kRow{"maximum", 2, DTypeRule::kPromoted};
  static constexpr auto Of(auto a, auto b) { return ((a > b) | IsNotANumber(a)) ? a : b; }
};

// ---- What follows from the definitions.

template <int kFound = 0>
consteval int CountFunctions() {
  if constexpr (requires { Definition<Function{kFound + 1}>::kRow; }) {
    return CountFunctions<kFound + 1>();
  } else {
    return kFound;
  }
}

inline constexpr int kFunctionCount = CountFunctions();

// Calls `visit` with the Definition of `function`.
template <int kNumber = 1, class Visitor>
constexpr decltype(auto) VisitFunction(Function function, Visitor&& visit) {
  if constexpr (kNumber < kFunctionCount) {
    if (function != Function{kNumber}) return VisitFunction<kNumber + 1>(function, visit);
  }
  return visit(Definition<Function{kNumber}>{});
}

inline constexpr auto kAllFunctions = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{Function{kIndex + 1}...};
}(std::make_integer_sequence<int, kFunctionCount>());

constexpr FunctionRow RowOf(Function function) {
  return VisitFunction(function, []<class F>(F) { return FunctionRow(F::kRow); });
}

// Whether the definition F is ever applied to elements of type T.
template <class F, class T>
concept WorksIn = std::floating_point<T> ||
                  (std::integral<T> &&
                   (F::kRow.rule == DTypeRule::kPromoted || F::kRow.rule == DTypeRule::kNoBools));

// The definition F applied to a, and to b if it takes two operands.
template <class F, class T>
  requires WorksIn<F, T>
constexpr T Calculate(T a, [[maybe_unused]] T b) {
  if constexpr (F::kRow.arity == 1) {
    return static_cast<T>(F::Of(a));
  } else {
    return static_cast<T>(F::Of(a, b));
  }
}

}  // namespace tensift
