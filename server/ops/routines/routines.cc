#include "server/ops/routines/routines.h"

#include <map>
#include <utility>

#include "server/ops/lower.h"
#include "server/ops/routines/arguments.h"

namespace tensift::ops {
namespace {

const auto& Implementations() {
  static const auto* const all = [] {
    auto* by_name = new std::map<std::string_view, Term (*)(Arguments&)>;
    for (const auto group :
         {Counting, Functions, Making, Quantiles, Ranking, Rearranging, Reductions, Sets}) {
      for (const auto& [name, lower] : group()) by_name->emplace(name, lower);
    }
    return by_name;
  }();
  return *all;
}

}  // namespace

absl::StatusOr<Value> Lower(const op::Routine& op, Scope& scope, Context& context) {
  const RoutineRow* row = FindRoutine(op.function);
  if (row == nullptr) {
    return Error(Reason::kInvalidProgram, "there is no routine ", Quoted(op.function),
                 FindFunction(op.function) ? "; that function is a step of arithmetic" : "");
  }
  ASSIGN_OR_RETURN(std::vector<const Given*> bound, row->Bind(op));
  Arguments arguments(*row, std::move(bound), op.part, scope, context);
  if (row->most_parts == 1) arguments.Part(1);
  const Term result = Implementations().at(row->name)(arguments);
  RETURN_IF_ERROR(arguments.status());
  return result.value();
}

}  // namespace tensift::ops
