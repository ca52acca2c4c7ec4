#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/lower.h"
#include "server/ops/offsets.h"
#include "server/ops/selection.h"

namespace tensift::ops {
namespace {

// A part of x is copied even where it is one run: a slow reader of a few rows must not hold the
// whole buffer, or the next write to a resident tensor would have to copy all of it.
absl::StatusOr<Tensor> GetSlice(Context& context, Tensor x, const Layout& elements) {
  if (elements.size() != x.size() || !elements.Merged().IsRun()) {
    return Copied(context, x, elements);
  }
  x.shape = ShapeOf(elements);
  return x;
}

}  // namespace

absl::StatusOr<Tensor> Lower(const op::GetItem& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  ASSIGN_OR_RETURN(Selection selection, Resolve(context, x.shape, TakeIndex(scope, op.index)));
  ASSIGN_OR_RETURN(x, Unpacked(context, std::move(x)));
  if (selection.arrays.empty()) {
    return GetSlice(context, std::move(x), Join(selection.outer, selection.inner));
  }
  if (selection.is_masked()) {
    return Select(context, x, selection.View(), selection.arrays[0].tensor);
  }

  ASSIGN_OR_RETURN(const Tensor offsets, Offsets(context, std::move(selection.arrays)));
  ASSIGN_OR_RETURN(Shape shape, PickedShape(selection, offsets));
  ASSIGN_OR_RETURN(Tensor out, context.Allocate(x.dtype, std::move(shape)));
  RETURN_IF_ERROR(context.Launch(kernels::Gather{Width(x.dtype), x.buffer.data(),
                                                 PicksOf(selection, offsets), out.buffer.data()}));
  return out;
}

}  // namespace tensift::ops
