#include "server/ops/sum.h"

#include <utility>

#include "server/ops/axes.h"
#include "server/ops/dense.h"

namespace tensift::ops {
namespace {

// A complex tensor is a real one with a last axis of 2.
absl::StatusOr<Tensor> SumParts(Context& context, Tensor x, Layout kept, Layout summed) {
  const DType dtype = std::exchange(x.dtype, PartDType(x.dtype));
  const Shape shape = ShapeOf(kept);
  kept = kept.Merged();
  for (Layout* layout : {&kept, &summed}) {
    for (Axis& axis : layout->axes) axis.stride *= 2;
  }
  kept.axes.push_back({2, 1});
  ASSIGN_OR_RETURN(const Tensor parts, Sum(context, std::move(x), kept, summed));
  return Tensor{dtype, shape, parts.buffer};
}

}  // namespace

DType SummableDType(DType dtype) {
  if (KindOf(dtype) < Kind::kFloat) return DType::kInt64;
  return KindOf(dtype) == Kind::kFloat ? Promote(dtype, DType::kFloat32) : dtype;
}

absl::StatusOr<Tensor> Sum(Context& context, Tensor x, Layout kept, Layout summed) {
  if (KindOf(x.dtype) == Kind::kComplex) {
    return SumParts(context, std::move(x), std::move(kept), std::move(summed));
  }
  const DType dtype = x.dtype;
  const Shape shape = ShapeOf(kept);
  const int64_t sums = kept.size();
  if (sums == 0 || summed.size() == 0) {
    ASSIGN_OR_RETURN(const Formula zero, Formula::Of(false, {dtype}));
    return Computed(context, zero.Broadcast(shape));
  }

  // Each pass leaves one partial sum for each block, until there is one block.
  while (true) {
    const int64_t blocks = CeilDiv(summed.size(), kernels::kSumBlock);
    ASSIGN_OR_RETURN(Tensor partial, context.Allocate({dtype}, {blocks, sums}));
    RETURN_IF_ERROR(context.Launch(
        kernels::SumBlocks{x.dtype, x.buffer.data(), kept, summed, partial.buffer.data()}));
    if (blocks == 1) return Tensor{dtype, shape, partial.buffer};
    x = std::move(partial);
    kept = Layout::Contiguous(sums);
    summed = {.axes = {{blocks, sums}}};
  }
}

}  // namespace tensift::ops
