// The elementwise functions of numbers. The server, both back ends, the parser and the command line
// all read one table of them, which is in definitions.h, and know a function in no other way.
//
// To add one, give it the next number in tensift.v1.Arithmetic.Op and in Function, and write its
// Definition. Nothing compiles while the three differ in length.
#pragma once

#include <array>
#include <optional>
#include <string_view>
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
  kPower,
  kFloorDivide,
  kRemainder,
  kFmod,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kInvert,
  kLeftShift,
  kRightShift,
  kSquare,
  kConjugate,
  kSign,
  kCopysign,
  kFloor,
  kCeil,
  kTrunc,
  kRint,
  kFmin,
  kFmax,
  kDeg2rad,
  kRad2deg,
  kExp,
  kExp2,
  kExpm1,
  kLog,
  kLog2,
  kLog10,
  kLog1p,
  kLogaddexp,
  kCbrt,
  kHypot,
  kSin,
  kCos,
  kTan,
  kArcsin,
  kArccos,
  kArctan,
  kArctan2,
  kSinh,
  kCosh,
  kTanh,
  kArcsinh,
  kArccosh,
  kArctanh,
};

inline constexpr int kFunctionCount = static_cast<int>(Function::kArctanh);

inline constexpr auto kAllFunctions = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{Function{kIndex + 1}...};
}(std::make_integer_sequence<int, kFunctionCount>());

// The dtype in which a function works, given the one to which its operands promote.
enum class DTypeRule {
  kPromoted,      // That one. Bools count as 0 and 1, and any result but 0 is true.
  kNoBools,       // The same, but bools are refused.
  kBoolsAsInt8,   // The same, but bools become int8.
  kBitwise,       // As kPromoted, but floats are refused.
  kShift,         // As kBoolsAsInt8, but floats are refused.
  kFloat64,       // Bools and integers become float64.
  kSmallestFloat  // Each becomes the smallest float that holds its values, or else float64.
};

struct FunctionRow {
  std::string_view name;  // NumPy's.
  int arity;
  DTypeRule rule;
  // Python's own operator or built-in function, if it has one. Only that gives a weak number for
  // weak numbers: `1 / 3` is one, where `np.sqrt(2)` is a float64.
  std::string_view in_python = {};
  bool takes_complex = false;
  // Whether one element takes tens of instructions or more.
  bool is_long = false;
};

const FunctionRow& RowOf(Function function);

// By its row's name, or by another that NumPy has for it, such as "absolute" or "mod".
std::optional<Function> FindFunction(std::string_view name);

}  // namespace tensift
