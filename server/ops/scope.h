#pragma once

#include <optional>
#include <vector>

#include "server/ops/elementwise.h"
#include "server/ops/plan.h"
#include "server/ops/value.h"

namespace tensift::ops {

// The values of a running program. Each is let go of at its last read, so memory is freed early,
// and a value that holds the only handle to a buffer may overwrite it.
class Scope {
 public:
  explicit Scope(const Plan& plan);

  void Define(int slot, const Value& value);

  // Each read that the plan counted is good for one Take.
  Value Take(int slot);

  // The rest look up the operands of this step.
  void Enter(const PlannedStep& step) { step_ = &step; }

  const PlannedStep& step() const { return *step_; }

  // Makes the step's result weak: an Operand that names it gives this number.
  void SetWeak(const Scalar& number) { cells_[step_->result].weak = number; }

  Value Take(const Ref& ref) { return Take(step_->SlotOf(ref.name)); }
  Argument Take(const Operand& operand);
  const Shape& ShapeOf(const ShapeRef& ref) const { return cells_[step_->SlotOf(ref.name)].shape; }

 private:
  struct Cell {
    int reads_left;
    Shape shape;
    std::optional<Value> value;
    std::optional<Scalar> weak;
  };

  std::vector<Cell> cells_;
  const PlannedStep* step_ = nullptr;
};

}  // namespace tensift::ops
