#include "server/ops/offsets.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/elementwise.h"

namespace tensift::ops {
namespace {

// Integers that index one axis.
struct Indices {
  Formula view;  // Of int64 or uint64.
  Axis axis;
  int number;  // Of x's axis.
};

// A mask becomes the offsets of its true elements, which index x as if it were flat. They count
// from the lowest that it covers, which is added to `shift`.
absl::StatusOr<Indices> IndicesOf(Context& context, const IndexArray& array, Layout axes,
                                  int64_t& shift) {
  if (array.is_mask()) {
    ASSIGN_OR_RETURN(const CountedMask mask, Count(context, array.value));
    if (mask.trues > 0) axes.offset = -axes.Reach().first;
    shift -= axes.offset;
    ASSIGN_OR_RETURN(Tensor offsets, Positions(context, mask, axes));
    return Indices{Formula(std::move(offsets)), {kMaxElements, 1}, array.first_axis};
  }
  const DType dtype = array.value.dtype() == DType::kUInt64 ? DType::kUInt64 : DType::kInt64;
  ASSIGN_OR_RETURN(const Value wide, As(context, array.value, {dtype}));
  ASSIGN_OR_RETURN(const Formula formula, FormulaOf(context, wide));
  ASSIGN_OR_RETURN(Formula view, Viewed(context, formula));
  return Indices{std::move(view), axes.axes[0], array.first_axis};
}

absl::StatusOr<Shape> BroadcastIndices(const std::vector<Indices>& all) {
  const auto format = [](std::string* out, const Indices& indices) {
    out->append(FormatShape(indices.view.shape()));
  };
  Shape shape;
  for (const Indices& indices : all) {
    const std::optional<Shape> grown = BroadcastShapes(shape, indices.view.shape());
    if (!grown) {
      return Error(Reason::kInvalidIndex, "the index's arrays have shapes ",
                   absl::StrJoin(all, ", ", format), ", which do not broadcast together");
    }
    shape = *grown;
  }
  RETURN_IF_ERROR(CheckResult(shape));
  return shape;
}

// Whether a dense int64 array over an axis of stride 1 can stand as its own offsets, which it can
// if no index is negative or out of range. Finding out costs half as much as writing offsets.
absl::StatusOr<bool> AreOwnOffsets(Context& context, const Indices& indices) {
  const auto& [view, axis, number] = indices;
  if (view.type().dtype != DType::kInt64 || axis.stride != 1 || !view.is_dense()) return false;
  const Value index(Formula({DType::kUInt64}, view.buffer(), view.layout()));
  ASSIGN_OR_RETURN(const Value size, As(context, Scalar(axis.size), index.type()));
  ASSIGN_OR_RETURN(const Value outside,
                   Apply(context, kernels::Relation::kLessEqual, kBit, {size, index}));
  ASSIGN_OR_RETURN(const CountedMask counted,
                   Count(context, outside, kMaxElements, Decides::kCourse));
  return counted.trues == 0;
}

absl::Status AddOffsets(Context& context, const Indices& indices, bool accumulate,
                        const Tensor& offsets) {
  const Formula view = indices.view.Broadcast(offsets.shape);
  const DType dtype = view.type().dtype;
  const int64_t none = offsets.size();
  ASSIGN_OR_RETURN(const Tensor first_bad, context.Constant(DType::kInt64, &none));
  RETURN_IF_ERROR(context.Launch(kernels::IndexOffsets{{dtype, view.buffer().data(), view.layout()},
                                                       indices.axis,
                                                       accumulate,
                                                       offsets.buffer.data<int64_t>(),
                                                       first_bad.buffer.data<int64_t>()}));
  ASSIGN_OR_RETURN(const int64_t position,
                   context.Read(first_bad.buffer.data<int64_t>(), none, Decides::kCourse));
  if (position == none) return absl::OkStatus();

  ASSIGN_OR_RETURN(const int64_t bad,
                   context.Read(view.buffer().data<int64_t>(view.layout().OffsetOf(position)), 0,
                                Decides::kCourse));
  return IndexOutOfRange(LoadScalar(dtype, &bad), indices.number, indices.axis.size);
}

absl::StatusOr<Tensor> Offsets(Context& context, const std::vector<Indices>& all) {
  if (constexpr int64_t kZero = 0; all.empty()) return context.Constant(DType::kInt64, &kZero);
  if (all.size() == 1) {
    ASSIGN_OR_RETURN(const bool own, AreOwnOffsets(context, all[0]));
    if (own) return all[0].view.tensor();
  }
  ASSIGN_OR_RETURN(Shape shape, BroadcastIndices(all));
  ASSIGN_OR_RETURN(Tensor offsets, context.Allocate({DType::kInt64}, std::move(shape)));
  for (size_t i = 0; i < all.size(); ++i) {
    RETURN_IF_ERROR(AddOffsets(context, all[i], /*accumulate=*/i > 0, offsets));
  }
  return offsets;
}

// All but the offsets.
Picked Around(const Selection& selection, const Layout& sliced) {
  Picked picked{.outer = AxesOf(sliced, 0, selection.outer_end),
                .inner = AxesOf(sliced, selection.inner_begin, sliced.axes.size())};
  picked.outer.offset = sliced.offset;
  for (size_t i = selection.outer_end; i < selection.inner_begin; ++i) {
    picked.span += std::max<int64_t>(sliced.axes[i].size - 1, 0) * std::abs(sliced.axes[i].stride);
  }
  return picked;
}

}  // namespace

absl::Status IndexOutOfRange(const Scalar& index, int axis, int64_t size) {
  return Error(Reason::kInvalidIndex, "index ", FormatScalar(index), " is out of bounds for axis ",
               axis, " with size ", size);
}

absl::StatusOr<Picked> Pick(Context& context, const Selection& selection, const Layout& sliced) {
  Picked picked = Around(selection, sliced);
  const Layout indexed = AxesOf(sliced, selection.outer_end, selection.inner_begin);
  std::vector<Indices> all;
  size_t next = 0;
  for (const IndexArray& array : selection.arrays) {
    const size_t first = std::exchange(next, next + array.axis_count());
    ASSIGN_OR_RETURN(Indices indices,
                     IndicesOf(context, array, AxesOf(indexed, first, next), picked.outer.offset));
    all.push_back(std::move(indices));
  }
  ASSIGN_OR_RETURN(picked.offsets, Offsets(context, all));
  RETURN_IF_ERROR(Within("the index names too many elements", CheckShape(picked.shape())));
  return picked;
}

absl::StatusOr<Picked> Pick(Context& context, const Selection& selection, const Layout& sliced,
                            const CountedMask& mask) {
  Picked picked = Around(selection, sliced);
  const Layout indexed = AxesOf(sliced, selection.outer_end, selection.inner_begin);
  ASSIGN_OR_RETURN(picked.offsets, Positions(context, mask, indexed));
  picked.distinct = true;
  return picked;
}

absl::StatusOr<Tensor> Gather(Context& context, const Formula& view, const Picked& picked) {
  ASSIGN_OR_RETURN(Tensor out, context.Allocate(view.type(), picked.shape()));
  RETURN_IF_ERROR(context.Launch(
      kernels::Gather{Width(out.dtype), view.buffer().data(), picked.picks(), out.buffer.data()}));
  return out;
}

}  // namespace tensift::ops
