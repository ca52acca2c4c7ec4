// NumPy's assignments: setitem, and masked_assign, which is setitem with one mask.

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/lower.h"
#include "server/ops/offsets.h"
#include "server/ops/selection.h"

namespace tensift::ops {
namespace {

// Below, `x` and `value` are unpacked and have one dtype.

absl::StatusOr<Tensor> AssignSlice(Context& context, Tensor x, const Layout& elements,
                                   const Tensor& value) {
  ASSIGN_OR_RETURN(const Layout from, BroadcastValue(value.shape, ShapeOf(elements)));
  ASSIGN_OR_RETURN(x, context.Writable(std::move(x)));
  RETURN_IF_ERROR(context.Launch(
      kernels::Copy{Width(x.dtype), {value.buffer.data(), from}, x.buffer.data(), elements}));
  return x;
}

absl::StatusOr<Tensor> AssignPicks(Context& context, Tensor x, const Selection& selection,
                                   const Tensor& offsets, int64_t span, const Tensor& value) {
  ASSIGN_OR_RETURN(const Shape shape, PickedShape(selection, offsets));
  ASSIGN_OR_RETURN(const Layout from, BroadcastValue(value.shape, shape));
  ASSIGN_OR_RETURN(x, context.Writable(std::move(x)));
  RETURN_IF_ERROR(context.Launch(kernels::Scatter{.width = Width(x.dtype),
                                                  .values = {value.buffer.data(), from},
                                                  .picks = PicksOf(selection, offsets),
                                                  .x = x.buffer.data(),
                                                  .span = span,
                                                  .distinct = selection.is_masked()}));
  return x;
}

// For a value that is the same at each true element, so that they need not be counted.
absl::StatusOr<Tensor> FillRun(Context& context, Tensor x, const MaskedView& view, Tensor mask,
                               const Tensor& value) {
  ASSIGN_OR_RETURN(const Layout once, BroadcastValue(value.shape, view.SelectedShape(1)));
  const size_t at = view.outer.axes.size();
  const Layout from = Join(AxesOf(once, 0, at), Layout::Broadcast({}, view.mask_shape),
                           AxesOf(once, at + 1, once.axes.size()));
  ASSIGN_OR_RETURN(mask, Packed(context, std::move(mask)));
  ASSIGN_OR_RETURN(x, context.Writable(std::move(x)));
  const int width = Width(x.dtype);
  RETURN_IF_ERROR(context.Launch(kernels::Blend{width,
                                                {value.buffer.data(), from},
                                                {mask.buffer.data<uint64_t>(), view.MaskLayout()},
                                                x.buffer.data(view.outer.offset * width)}));
  return x;
}

absl::StatusOr<Tensor> AssignMasked(Context& context, Tensor x, const Selection& selection,
                                    const Tensor& value) {
  const MaskedView view = selection.View();
  const Tensor& mask = selection.arrays[0].tensor;
  const Layout elements = view.Elements().Merged();
  const bool is_run = elements.IsRun() && elements.size() > 0;
  if (is_run && BroadcastValue(value.shape, view.SelectedShape(1)).ok()) {
    return FillRun(context, std::move(x), view, mask, value);
  }

  const int mask_axis = value.rank() - 1 - static_cast<int>(view.inner.axes.size());
  const int64_t given = mask_axis < 0 ? 1 : value.shape[mask_axis];
  ASSIGN_OR_RETURN(const CountedMask counted,
                   Count(context, mask, given == 1 ? mask.size() : given));
  const Shape shape = view.SelectedShape(counted.trues);
  if (absl::Status status = BroadcastValue(value.shape, shape).status(); !status.ok()) {
    if (shape.size() > 1 || value.rank() > 1) return status;
    return Error(ReasonOf(status), status.message(), ": the mask has ", counted.trues,
                 " true elements, and the value has ", value.size(), " elements");
  }
  if (ElementCount(shape) == 0) return x;

  if (!is_run || value.size() != ElementCount(shape)) {
    ASSIGN_OR_RETURN(const Tensor offsets, Offsets(context, counted, view.covered));
    return AssignPicks(context, std::move(x), selection, offsets, SpanOf(selection), value);
  }
  ASSIGN_OR_RETURN(x, context.Writable(std::move(x)));
  const int width = Width(x.dtype);
  RETURN_IF_ERROR(
      context.Launch(kernels::Expand{width, value.buffer.data(), counted.Over(view.MaskLayout()),
                                     x.buffer.data(elements.offset * width)}));
  return x;
}

absl::StatusOr<Tensor> Assign(Context& context, Tensor x, Selection selection, Value operand) {
  absl::StatusOr<Tensor> value = As(context, std::move(operand), x.dtype);
  RETURN_IF_ERROR(Within("value", value.status()));
  ASSIGN_OR_RETURN(x, Unpacked(context, std::move(x)));
  if (selection.arrays.empty()) {
    return AssignSlice(context, std::move(x), Join(selection.outer, selection.inner), *value);
  }
  if (selection.is_masked()) return AssignMasked(context, std::move(x), selection, *value);
  const int64_t span = SpanOf(selection);
  ASSIGN_OR_RETURN(const Tensor offsets, Offsets(context, std::exchange(selection.arrays, {})));
  return AssignPicks(context, std::move(x), selection, offsets, span, *value);
}

// Whether NumPy would check that `value`, taken as one of its scalars, fits `dtype`. Into an
// unsigned dtype, and under a mask or an array of indices, it casts instead.
bool MustFit(const Value& value, DType dtype, const Selection& selection) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || tensor->rank() > 0 || KindOf(dtype) != Kind::kSigned) return false;
  const auto is_integer = [](const IndexArray& array) {
    return array.tensor.rank() == 0 && IsInteger(array.tensor.dtype);
  };
  return Promote(tensor->dtype, dtype) != dtype &&
         std::ranges::all_of(selection.arrays, is_integer);
}

// The exact value of a 0-d tensor, or of its real part.
absl::StatusOr<Value> ReadScalar(Context& context, Value value) {
  const Kind kind = KindOf(DTypeOf(value));
  const DType wide = kind == Kind::kSigned     ? DType::kInt64
                     : kind == Kind::kUnsigned ? DType::kUInt64
                                               : DType::kFloat64;
  ASSIGN_OR_RETURN(const Tensor element, As(context, std::move(value), wide));
  ASSIGN_OR_RETURN(const int64_t bits, context.Read(element.buffer.data<int64_t>(), /*guess=*/0));
  return LoadScalar(wide, &bits);
}

}  // namespace

absl::StatusOr<Tensor> Lower(const op::MaskedAssign& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  Tensor mask = scope.Take(op.mask);
  ASSIGN_OR_RETURN(const int start, ResolveBound(op.start_axis, x.rank(), "start_axis", "x"));
  RETURN_IF_ERROR(CheckMaskCovers(mask.shape, x.shape, start));
  ASSIGN_OR_RETURN(mask, Packed(context, std::move(mask)));

  Index<Tensor> index(start, Slice{});
  index.emplace_back(std::move(mask));
  ASSIGN_OR_RETURN(Selection selection, Resolve(context, x.shape, std::move(index)));
  return Assign(context, std::move(x), std::move(selection), scope.Take(op.value));
}

absl::StatusOr<Tensor> Lower(const op::SetItem& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  Value value = scope.Take(op.value);
  ASSIGN_OR_RETURN(Selection selection, Resolve(context, x.shape, TakeIndex(scope, op.index)));
  const bool whole_mask =
      op.index.size() == 1 && selection.is_masked() && selection.arrays[0].tensor.shape == x.shape;
  if (whole_mask && ShapeOf(value).size() > 1) {
    return Error(Reason::kWrongDtype, "value has shape ", FormatShape(ShapeOf(value)),
                 ", but a mask over all of x takes a value with at most one axis");
  }
  if (op.numpy_scalars && MustFit(value, x.dtype, selection)) {
    ASSIGN_OR_RETURN(value, ReadScalar(context, std::move(value)));
  }
  return Assign(context, std::move(x), std::move(selection), std::move(value));
}

}  // namespace tensift::ops
