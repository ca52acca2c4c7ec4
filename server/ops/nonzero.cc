// Where the non-zero elements are, and how many.

#include <utility>

#include "server/ops/axes.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"
#include "server/ops/sum.h"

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
  const Value x = scope.Take(op.x);
  if (op.axes.empty()) {
    ASSIGN_OR_RETURN(const Tensor counts, CountsOf(context, x));
    return Value(Formula({counts.dtype}, counts.buffer, {.offset = counts.size() - 1}));
  }
  ASSIGN_OR_RETURN(const Partition axes, PartitionAxes(x.shape(), op.axes, "axes"));
  ASSIGN_OR_RETURN(Tensor flags, DenseAs(context, x, {DType::kBool}));
  const Layout layout = LayoutOf(x.shape());
  ASSIGN_OR_RETURN(Tensor sums,
                   Sum(context, std::move(flags), axes.rest.Of(layout), axes.listed.Of(layout)));
  return Value(std::move(sums));
}

}  // namespace tensift::ops
