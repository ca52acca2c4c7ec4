#include "core/program/functions.h"

#include <algorithm>

#include "core/program/definitions.h"

namespace tensift {
namespace {

constexpr auto kFunctionRows = [] {
  std::array<FunctionRow, kFunctionCount> rows{};
  std::ranges::transform(kAllFunctions, rows.begin(), [](Function function) {
    return VisitFunction(function, []<class F>(F) { return F::kRow; });
  });
  return rows;
}();

constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, Function>>({
    {"absolute", Function::kAbs},
    {"conj", Function::kConjugate},
    {"degrees", Function::kRad2deg},
    {"mod", Function::kRemainder},
    {"pow", Function::kPower},
    {"radians", Function::kDeg2rad},
    {"true_divide", Function::kDivide},
});

}  // namespace

const FunctionRow& RowOf(Function function) {
  return kFunctionRows[static_cast<int>(function) - 1];
}

std::optional<Function> FindFunction(std::string_view name) {
  for (const Function function : kAllFunctions) {
    if (RowOf(function).name == name) return function;
  }
  for (const auto& [other, function] : kOtherNames) {
    if (other == name) return function;
  }
  return std::nullopt;
}

}  // namespace tensift
