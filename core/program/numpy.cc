#include "core/program/numpy.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "core/program/routines.h"

namespace tensift::np {
namespace {

absl::StatusOr<std::vector<Expr>> PlainOperands(std::string_view name, int arity,
                                                const std::vector<Argument>& arguments) {
  if (std::ssize(arguments) != arity) {
    return Error(Reason::kInvalidProgram, name, " takes ", arity,
                 arity == 1 ? " argument" : " arguments", ", not ", arguments.size());
  }
  std::vector<Expr> operands;
  for (const auto& [keyword, value] : arguments) {
    if (!keyword.empty() || !std::holds_alternative<Expr>(value)) {
      return Error(Reason::kInvalidProgram, name, " takes only tensors and numbers, by position");
    }
    operands.push_back(std::get<Expr>(value));
  }
  return operands;
}

// NumPy's result has a dtype, also for numbers, unless Python has a function of the same name.
absl::StatusOr<Expr> CallFunction(Function function, const std::vector<Argument>& arguments) {
  const FunctionRow& row = RowOf(function);
  ASSIGN_OR_RETURN(std::vector<Expr> operands, PlainOperands(row.name, row.arity, arguments));
  if (row.name == row.in_python) return Arithmetic(function, operands[0]);
  op::Arithmetic operation{.op = function};
  if (row.arity == 2) operation.b = Ref{};
  return Expr(Expr::Call{std::move(operation), std::move(operands)});
}

absl::StatusOr<Expr> CallRoutine(const RoutineRow& row, std::vector<Argument> arguments,
                                 int64_t part) {
  op::Routine routine{.function = std::string(row.name), .part = part};
  std::vector<Expr> operands;
  const Overloaded give{
      [&](const Expr& value) -> Given {
        operands.push_back(value);
        return Operand();
      },
      [&](const Sequence& items) -> Given {
        operands.insert(operands.end(), items.begin(), items.end());
        return tensift::Sequence(items.size());
      },
      [](const auto& plain) -> Given { return plain; },
  };
  for (auto& [keyword, value] : arguments) {
    routine.arguments.push_back({std::move(keyword), std::visit(give, value)});
  }
  RETURN_IF_ERROR(row.Bind(routine).status());
  return Expr(Expr::Call{std::move(routine), std::move(operands)});
}

absl::StatusOr<Expr> TryCall(std::string_view name, std::vector<Argument> arguments, int64_t part) {
  if (const RoutineRow* row = FindRoutine(name))
    return CallRoutine(*row, std::move(arguments), part);
  if (part != 0) return Error(Reason::kInvalidProgram, name, " gives no tuple");
  if (const std::optional<Function> function = FindFunction(name)) {
    return CallFunction(*function, arguments);
  }
  if (name != "isnan" && name != "isfinite") {
    return Error(Reason::kInvalidProgram, "there is no function ", Quoted(name));
  }
  ASSIGN_OR_RETURN(const std::vector<Expr> x, PlainOperands(name, 1, arguments));
  return name == "isnan" ? IsNan(x[0]) : IsFinite(x[0]);
}

}  // namespace

Expr Call(std::string_view name, std::vector<Argument> arguments, int64_t part) {
  const absl::StatusOr<Expr> result = TryCall(name, std::move(arguments), part);
  return result.ok() ? *result : Expr(result.status());
}

}  // namespace tensift::np
