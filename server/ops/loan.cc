#include "server/ops/loan.h"

#include <ranges>
#include <variant>

#include "core/program/uses.h"
#include "server/ops/plan.h"

namespace tensift::ops {
namespace {

template <class... Ops>
bool IsOneOf(const Operation& operation) {
  return (std::holds_alternative<Ops>(operation) || ...);
}

bool IsPredicate(const Operation& operation) {
  return IsOneOf<op::Compare, op::Logical, op::IsNan, op::IsFinite>(operation);
}

// Whether no element decides an address, but for those of an index. A mask does not, since it is
// made into bits of the server's own before it is counted.
bool OnlyCarries(const Operation& operation) {
  if (const auto* set = std::get_if<op::SetItem>(&operation)) return !set->accumulate;
  return IsPredicate(operation) ||
         IsOneOf<op::MaskedSelect, op::MaskedAssign, op::MaskedFill, op::MaskedScatter, op::GetItem,
                 op::ReshapeLike, op::Reshape, op::Where, op::Cast, op::Nonzero, op::CountNonzero>(
             operation);
}

}  // namespace

std::vector<bool> MustHoldStill(const Plan& plan) {
  std::vector<bool> must(plan.slots().size(), plan.writes_store());
  std::vector<bool> is_mask(must.size());
  for (int slot = 0; const auto& [name, input] : plan.program().inputs) {
    if (input.bit_packed) must[slot] = true;
    is_mask[slot++] = input.dtype == DType::kBool;
  }
  for (const PlannedStep& step : plan.steps()) is_mask[step.result] = IsPredicate(*step.operation);

  // A value is computed when it is used, from its operands as they are then.
  for (const PlannedStep& step : std::views::reverse(plan.steps())) {
    const bool all_must = must[step.result] || !OnlyCarries(*step.operation);
    ForEachUse(*step.operation, [&](const Use& use) {
      const int slot = step.SlotOf(use.name);
      const bool is_index = use.field == "index" && !is_mask[slot];
      if (!use.shape_only && (all_must || is_index)) must[slot] = true;
    });
  }
  return must;
}

}  // namespace tensift::ops
