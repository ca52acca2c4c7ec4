// masked_select and its gradient.

#include <algorithm>
#include <optional>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"
#include "server/ops/sum.h"

namespace tensift::ops {
namespace {

// The elements of x in the shape `cover.Whole()`, and how the mask lies over those.
struct Arrangement {
  Slicing slicing;
  Cover cover;
};

absl::StatusOr<Arrangement> FromAxis(Slicing x, const Shape& mask, int64_t start_axis) {
  const Shape shape = x.shape();
  ASSIGN_OR_RETURN(const int start, ResolveBound(start_axis, shape.size(), "start_axis", "x"));
  RETURN_IF_ERROR(CheckMaskCovers(mask, shape, start));
  for (size_t i = 0; i < mask.size(); ++i) x.axes[start + i].size = mask[i];
  const auto* covered = shape.begin() + start;
  return Arrangement{std::move(x),
                     {{shape.begin(), covered}, mask, {covered + mask.size(), shape.end()}, mask}};
}

absl::StatusOr<Arrangement> ByBroadcasting(const Slicing& x, const Shape& mask) {
  const Shape shape = x.shape();
  const absl::StatusOr<Shape> grown = BroadcastTogether({{"mask", mask}, {"x", shape}});
  if (!grown.ok()) {
    if (!CheckMaskCovers(mask, shape, 0).ok()) return grown.status();
    return Error(ReasonOf(grown.status()), grown.status().message(),
                 "; to select rows, set start_axis to 0");
  }
  Slicing slicing = Slicing::Broadcast(shape, *grown);
  for (Slicing::Range& range : slicing.axes) {
    if (range.source != Slicing::kNone) range = x.axes[range.source];
  }
  return Arrangement{std::move(slicing), {.covered = *grown, .mask = mask}};
}

// Both operations take the same options.
template <class Op>
absl::StatusOr<Arrangement> Arrange(const Op& op, const Shape& x, const Value& mask) {
  RETURN_IF_ERROR(CheckBoolMask(mask));
  ASSIGN_OR_RETURN(const Partition axes, PartitionAxes(x, op.vmap_axes, "vmap_axes"));
  absl::StatusOr<Arrangement> each = op.start_axis
                                         ? FromAxis(axes.rest, mask.shape(), *op.start_axis)
                                         : ByBroadcasting(axes.rest, mask.shape());
  if (op.vmap_axes.empty()) return each;
  RETURN_IF_ERROR(Within("for each example", each.status()));
  auto& [slicing, cover] = *each;
  slicing.axes.insert(slicing.axes.begin(), axes.listed.axes.begin(), axes.listed.axes.end());
  cover.outer = Concat(axes.listed.shape(), cover.outer);
  RETURN_IF_ERROR(CheckShape({ElementCount(cover.outer), ElementCount(cover.covered)}));
  return each;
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
  return Computed(context, Formula({spread.dtype}, spread.buffer, kept));
}

}  // namespace

absl::StatusOr<Value> Lower(const op::MaskedSelect& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  const Value mask = scope.Take(op.mask);
  ASSIGN_OR_RETURN(Arrangement arranged, Arrange(op, x.shape(), mask));
  ASSIGN_OR_RETURN(CountedMask counted, Count(context, mask));
  ASSIGN_OR_RETURN(Formula whole, Sliced(context, x, arranged.slicing));
  return Select(std::move(whole), std::move(arranged.cover), std::move(counted));
}

absl::StatusOr<Value> Lower(const op::MaskedSelectGrad& op, Scope& scope, Context& context) {
  const Value grad = scope.Take(op.grad);
  const Value mask = scope.Take(op.mask);
  RETURN_IF_ERROR(Within("x_shape", CheckShape(op.x_shape)));
  ASSIGN_OR_RETURN(const Arrangement arranged, Arrange(op, op.x_shape, mask));
  const Cover& cover = arranged.cover;

  const int64_t per_true = std::max<int64_t>(ElementCount(cover.Selected(1)), 1);
  ASSIGN_OR_RETURN(const CountedMask counted, Count(context, mask, grad.size() / per_true));
  if (const Shape selected = cover.Selected(counted.trues); grad.shape() != selected) {
    return Error(Reason::kShapeMismatch, "grad has shape ", FormatShape(grad.shape()),
                 ", but the mask selects shape ", FormatShape(selected));
  }
  const Layout elements = arranged.slicing.Of(LayoutOf(op.x_shape));
  const bool sums = grad.size() > 0 && elements.size() > ElementCount(op.x_shape);
  const Type type{sums ? SummableDType(grad.dtype()) : grad.dtype()};
  ASSIGN_OR_RETURN(const Formula zero, Formula::Of(false, type));
  if (grad.size() == 0) return Value(zero.Broadcast(op.x_shape));

  ASSIGN_OR_RETURN(const Tensor values, DenseAs(context, grad, type));
  ASSIGN_OR_RETURN(Tensor x, Computed(context, zero.Broadcast({elements.size()})));
  RETURN_IF_ERROR(context.Launch(kernels::Expand{
      Width(type.dtype), values.buffer.data(), counted.Over(cover.BitLayout()), x.buffer.data()}));
  ASSIGN_OR_RETURN(x, Unspread(context, std::move(x), elements));
  x.shape = op.x_shape;
  return As(context, Value(std::move(x)), {grad.dtype()});
}

}  // namespace tensift::ops
