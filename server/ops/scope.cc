#include "server/ops/scope.h"

#include <utility>

namespace tensift::ops {

Scope::Scope(const Plan& plan) {
  cells_.reserve(plan.slots().size());
  for (const Slot& slot : plan.slots()) cells_.emplace_back().reads_left = slot.reads;
}

void Scope::Define(int slot, const Value& value) {
  Cell& cell = cells_[slot];
  cell.shape = value.shape();
  if (cell.reads_left > 0) cell.value = value;
}

Value Scope::Take(int slot) {
  Cell& cell = cells_[slot];
  return --cell.reads_left == 0 ? *std::exchange(cell.value, std::nullopt) : *cell.value;
}

Argument Scope::Take(const Operand& operand) {
  const auto* ref = std::get_if<Ref>(&operand);
  if (ref == nullptr) return std::get<Scalar>(operand);
  const int slot = step_->SlotOf(ref->name);
  Value value = Take(slot);
  if (cells_[slot].weak) return *cells_[slot].weak;
  return value;
}

}  // namespace tensift::ops
