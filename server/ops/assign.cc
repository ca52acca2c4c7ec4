// NumPy's assignments: setitem, and masked_assign, which is setitem with one mask.

#include <optional>
#include <utility>

#include "server/ops/accumulate.h"
#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/lower.h"
#include "server/ops/offsets.h"
#include "server/ops/repeats.h"
#include "server/ops/selection.h"

namespace tensift::ops {
namespace {

// Below, `value` has x's type, and `sliced` is where the selection's slicing lies in x.

absl::StatusOr<Patch> AtPicks(Context& context, const Selection& selection, Picked picked,
                              const Value& value) {
  const Shape shape = picked.shape();
  RETURN_IF_ERROR(CheckAssignable(value.shape(), shape));
  ASSIGN_OR_RETURN(const Formula formula, Broadcast(context, value, shape));
  ASSIGN_OR_RETURN(Formula view, Viewed(context, formula));
  return Patch{selection.slicing, std::move(picked), std::move(view)};
}

// For a value that has elements of its own for each true element.
absl::StatusOr<Patch> AtTrues(Context& context, const Selection& selection, const Layout& sliced,
                              const Value& value) {
  const Cover cover = selection.cover();
  const int mask_axis = value.rank() - 1 - static_cast<int>(cover.inner.size());
  const int64_t given = mask_axis < 0 ? 1 : value.shape()[mask_axis];
  ASSIGN_OR_RETURN(const CountedMask mask,
                   Count(context, selection.arrays[0].value, given == 1 ? kMaxElements : given,
                         Decides::kCourse));
  const Shape shape = cover.Selected(mask.trues);
  if (absl::Status status = CheckAssignable(value.shape(), shape); !status.ok()) {
    if (shape.size() > 1 || value.rank() > 1) return status;
    return Error(ReasonOf(status), status.message(), ": the mask has ", mask.trues,
                 " true elements, and the value has ", value.size(), " elements");
  }
  if (sliced.Merged().IsRun() && value.size() == ElementCount(shape)) {
    ASSIGN_OR_RETURN(Tensor values, Dense(context, value));
    return Patch{selection.slicing, Patch::InOrder{mask, cover.BitLayout()},
                 Formula(std::move(values))};
  }
  ASSIGN_OR_RETURN(Picked picked, Pick(context, selection, sliced, mask));
  return AtPicks(context, selection, std::move(picked), value);
}

absl::StatusOr<Patch> UnderMask(Context& context, const Selection& selection, const Layout& sliced,
                                const Value& value) {
  const Cover cover = selection.cover();
  ASSIGN_OR_RETURN(Tensor bits, BitsOf(context, selection.arrays[0].value));
  const std::optional<Filter>& filter = value.state().filter;
  const bool has_this_filter = filter && filter->Matches(cover, bits);
  if (!has_this_filter && !cover.IsSameForEach(value.shape())) {
    return AtTrues(context, selection, sliced, value);
  }
  ASSIGN_OR_RETURN(Formula values, has_this_filter
                                       ? value.state().formula
                                       : Repeated(context, value, cover.Spread(value.shape())));
  return Patch{selection.slicing, Patch::UnderMask{std::move(bits), cover.BitLayout()},
               std::move(values)};
}

absl::StatusOr<Patch> PatchFor(Context& context, const Selection& selection, const Layout& sliced,
                               const Value& value) {
  if (selection.is_masked()) return UnderMask(context, selection, sliced, value);
  if (selection.arrays.empty()) {
    const Shape shape = ShapeOf(sliced);
    RETURN_IF_ERROR(CheckAssignable(value.shape(), shape));
    ASSIGN_OR_RETURN(Formula values, Broadcast(context, value, shape));
    return Patch{selection.slicing, Patch::Everywhere{}, std::move(values)};
  }
  ASSIGN_OR_RETURN(Picked picked, Pick(context, selection, sliced));
  ASSIGN_OR_RETURN(Patch patch, AtPicks(context, selection, std::move(picked), value));
  return WithFewRepeats(context, selection, sliced, std::move(patch));
}

absl::StatusOr<Value> Assign(Context& context, const Value& x, const Selection& selection,
                             Argument argument) {
  const absl::StatusOr<Value> value = As(context, std::move(argument), {x.dtype()});
  RETURN_IF_ERROR(Within("value", value.status()));
  const Layout sliced = selection.slicing.Of(LayoutOf(x.shape()));
  ASSIGN_OR_RETURN(Patch patch, PatchFor(context, selection, sliced, *value));
  ASSIGN_OR_RETURN(const Value elements, As(context, x, {x.dtype()}));
  return Patched(context, elements, std::move(patch));
}

// Whether NumPy would check that `value`, taken as one of its scalars, fits `dtype`. Into an
// unsigned dtype, and under a mask or an array of indices, it casts instead.
bool MustFit(const Argument& argument, DType dtype, const Selection& selection) {
  const auto* value = std::get_if<Value>(&argument);
  return value != nullptr && value->rank() == 0 && KindOf(dtype) == Kind::kSigned &&
         Promote(value->dtype(), dtype) != dtype && selection.arrays.empty();
}

}  // namespace

absl::StatusOr<Value> Lower(const op::MaskedAssign& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  Value mask = scope.Take(op.mask);
  ASSIGN_OR_RETURN(const int start, ResolveBound(op.start_axis, x.rank(), "start_axis", "x"));
  RETURN_IF_ERROR(CheckMaskCovers(mask.shape(), x.shape(), start));
  if (mask.dtype() != DType::kBool) {
    ASSIGN_OR_RETURN(mask, As(context, mask, kBit));
  }

  Index<Value> index(start, Slice{});
  index.emplace_back(std::move(mask));
  ASSIGN_OR_RETURN(const Selection selection, Resolve(context, x.shape(), std::move(index)));
  return Assign(context, x, selection, scope.Take(op.value));
}

absl::StatusOr<Value> Lower(const op::SetItem& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  Argument value = scope.Take(op.value);
  ASSIGN_OR_RETURN(Index<Value> index, TakeIndex(context, scope, op.index, op.unpack));
  ASSIGN_OR_RETURN(const Selection selection, Resolve(context, x.shape(), std::move(index)));
  if (op.accumulate) return AccumulateAt(context, *op.accumulate, x, selection, std::move(value));
  const bool whole_mask = op.index.size() == 1 && selection.is_masked() &&
                          selection.arrays[0].value.shape() == x.shape();
  if (whole_mask && ShapeOf(value).size() > 1) {
    return Error(Reason::kWrongDtype, "value has shape ", FormatShape(ShapeOf(value)),
                 ", but a mask over all of x takes a value with at most one axis");
  }
  if (op.numpy_scalars && MustFit(value, x.dtype(), selection)) {
    ASSIGN_OR_RETURN(value, ReadScalar(context, std::get<Value>(value), Decides::kCourse));
  }
  return Assign(context, x, selection, std::move(value));
}

}  // namespace tensift::ops
