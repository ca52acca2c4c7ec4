// Where the non-zero elements are, and how many.

#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"
#include "server/ops/sum.h"

namespace tensift::ops {

absl::StatusOr<Tensor> Lower(const op::Nonzero& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  const int rank = x.rank();
  if (rank == 0) return Error(Reason::kInvalidValue, "x is 0-d; reshape it to (1,) first");
  ASSIGN_OR_RETURN(const CountedMask mask, Count(context, std::move(x)));
  ASSIGN_OR_RETURN(Tensor out, context.Allocate(DType::kInt64, {rank, mask.trues}));
  for (int axis = 0; axis < rank; ++axis) {
    // In this layout, an element's offset is its coordinate on one axis.
    Layout coordinates = Layout::Broadcast({}, mask.bits.shape);
    coordinates.axes[axis].stride = 1;
    RETURN_IF_ERROR(
        WritePositions(context, mask, coordinates, out.buffer.data<int64_t>(axis * mask.trues)));
  }
  return out;
}

absl::StatusOr<Tensor> Lower(const op::CountNonzero& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  if (op.axes.empty()) {
    ASSIGN_OR_RETURN(x, Packed(context, std::move(x)));
    ASSIGN_OR_RETURN(const Tensor counts, BlockCounts(context, x));
    return Copied(context, counts, {.offset = counts.size() - 1});
  }
  ASSIGN_OR_RETURN(const Partition axes, PartitionAxes(LayoutOf(x.shape), op.axes, "axes"));
  ASSIGN_OR_RETURN(x, As(context, std::move(x), DType::kBool));
  return Sum(context, std::move(x), axes.rest, axes.listed);
}

}  // namespace tensift::ops
