// Where the non-zero elements are, and how many.

#include <utility>

#include "server/ops/axes.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"
#include "server/ops/reduce.h"

namespace tensift::ops {

absl::StatusOr<Value> Lower(const op::Nonzero& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  const int rank = x.rank();
  if (rank == 0) return Error(Reason::kInvalidValue, "x is 0-d; reshape it to (1,) first");
  ASSIGN_OR_RETURN(const CountedMask mask, Count(context, x));
  RETURN_IF_ERROR(CheckResult({rank, mask.trues}));
  ASSIGN_OR_RETURN(Tensor out, context.Allocate({DType::kInt64}, {rank, mask.trues}));
  for (int axis = 0; axis < rank; ++axis) {
    // In this layout, an element's offset is its coordinate on one axis.
    Layout coordinates = Layout::Broadcast({}, mask.bits.shape);
    coordinates.axes[axis].stride = 1;
    RETURN_IF_ERROR(
        WritePositions(context, mask, coordinates, out.buffer.data<int64_t>(axis * mask.trues)));
  }
  return Value(std::move(out));
}

absl::StatusOr<Value> Lower(const op::CountNonzero& op, Scope& scope, Context& context) {
  const Term x(context, scope.Take(op.x));
  ASSIGN_OR_RETURN(const AxisSet axes, op.axes.empty() ? AxisSet::All(x.rank())
                                                       : AxisSet::Of(x.shape(), op.axes, "axes"));
  return CountTrues(x, axes).Reshaped(axes.Without(x.shape())).value();
}

}  // namespace tensift::ops
