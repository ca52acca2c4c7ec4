// masked_select and its gradient.

#include <algorithm>
#include <optional>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"
#include "server/ops/sum.h"

namespace tensift::ops {
namespace {

absl::StatusOr<MaskedView> CoverFromAxis(const Layout& x, const Shape& mask, int64_t start_axis) {
  const Shape shape = ShapeOf(x);
  ASSIGN_OR_RETURN(const int start, ResolveBound(start_axis, shape.size(), "start_axis", "x"));
  RETURN_IF_ERROR(CheckMaskCovers(mask, shape, start));
  return Cover(x, start, mask);
}

absl::StatusOr<MaskedView> CoverByBroadcasting(const Layout& x, const Shape& mask) {
  const Shape shape = ShapeOf(x);
  const absl::StatusOr<Shape> grown = BroadcastTogether({{"mask", mask}, {"x", shape}});
  if (!grown.ok()) {
    if (!CheckMaskCovers(mask, shape, 0).ok()) return grown.status();
    return Error(ReasonOf(grown.status()), grown.status().message(),
                 "; to select rows, set start_axis to 0");
  }
  MaskedView view{.covered = Layout::Broadcast({}, *grown), .mask_shape = mask};
  auto axis = view.covered.axes.end() - x.axes.size();
  for (const Axis& own : x.axes) (axis++)->stride = own.size == 1 ? 0 : own.stride;
  return view;
}

// How the mask lies over x. Both operations take the same options.
template <class Op>
absl::StatusOr<MaskedView> ViewOf(const Op& op, const Shape& x, const Tensor& mask) {
  RETURN_IF_ERROR(CheckBoolMask(mask));
  ASSIGN_OR_RETURN(const Partition axes, PartitionAxes(LayoutOf(x), op.vmap_axes, "vmap_axes"));
  absl::StatusOr<MaskedView> view = op.start_axis
                                        ? CoverFromAxis(axes.rest, mask.shape, *op.start_axis)
                                        : CoverByBroadcasting(axes.rest, mask.shape);
  if (op.vmap_axes.empty()) return view;
  RETURN_IF_ERROR(Within("for each example", view.status()));
  view->outer = Join(axes.listed, view->outer);
  RETURN_IF_ERROR(CheckShape({view->outer.size(), view->covered.size()}));
  return view;
}

// Turns `spread`, which has a place for each of `elements`, back into the tensor that they are of.
// That undoes any reordering of its axes, and sums along those where it was broadcast.
absl::StatusOr<Tensor> Unspread(Context& context, Tensor spread, const Layout& elements) {
  const Layout places = LayoutOf(ShapeOf(elements));
  std::vector<std::pair<int64_t, Axis>> by_stride;
  Layout summed;
  for (size_t i = 0; i < places.axes.size(); ++i) {
    if (places.axes[i].size == 1) continue;
    if (elements.axes[i].stride == 0) {
      summed.axes.push_back(places.axes[i]);
    } else {
      by_stride.emplace_back(elements.axes[i].stride, places.axes[i]);
    }
  }
  std::ranges::sort(by_stride, std::greater(), &std::pair<int64_t, Axis>::first);
  Layout kept;
  for (const auto& [stride, axis] : by_stride) kept.axes.push_back(axis);

  if (!summed.axes.empty()) return Sum(context, std::move(spread), kept, summed);
  if (kept.Merged().IsRun()) return spread;
  return Copied(context, spread, kept);
}

}  // namespace

absl::StatusOr<Tensor> Lower(const op::MaskedSelect& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  Tensor mask = scope.Take(op.mask);
  ASSIGN_OR_RETURN(const MaskedView view, ViewOf(op, x.shape, mask));
  ASSIGN_OR_RETURN(x, Unpacked(context, std::move(x)));
  return Select(context, x, view, std::move(mask));
}

absl::StatusOr<Tensor> Lower(const op::MaskedSelectGrad& op, Scope& scope, Context& context) {
  Tensor grad = scope.Take(op.grad);
  Tensor mask = scope.Take(op.mask);
  RETURN_IF_ERROR(Within("x_shape", CheckShape(op.x_shape)));
  ASSIGN_OR_RETURN(const MaskedView view, ViewOf(op, op.x_shape, mask));

  const int64_t per_true = std::max<int64_t>(ElementCount(view.SelectedShape(1)), 1);
  ASSIGN_OR_RETURN(const CountedMask counted,
                   Count(context, std::move(mask), grad.size() / per_true));
  if (const Shape selected = view.SelectedShape(counted.trues); grad.shape != selected) {
    return Error(Reason::kShapeMismatch, "grad has shape ", FormatShape(grad.shape),
                 ", but the mask selects shape ", FormatShape(selected));
  }
  const DType dtype = grad.dtype;
  if (grad.size() == 0) return Zeros(context, dtype, op.x_shape);

  const Layout elements = view.Elements();
  const bool sums = elements.size() > ElementCount(op.x_shape);
  ASSIGN_OR_RETURN(grad, As(context, std::move(grad), sums ? SummableDType(dtype) : dtype));
  ASSIGN_OR_RETURN(Tensor x, Zeros(context, grad.dtype, {elements.size()}));
  RETURN_IF_ERROR(context.Launch(kernels::Expand{
      Width(grad.dtype), grad.buffer.data(), counted.Over(view.MaskLayout()), x.buffer.data()}));
  ASSIGN_OR_RETURN(x, Unspread(context, std::move(x), elements));
  x.shape = op.x_shape;
  return As(context, std::move(x), dtype);
}

}  // namespace tensift::ops
