#include "server/ops/offsets.h"

#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "server/ops/axes.h"
#include "server/ops/convert.h"

namespace tensift::ops {
namespace {

// Makes a mask into the offsets of its true elements, which index x as if it were flat.
absl::Status ReplaceMask(Context& context, IndexArray& array) {
  ASSIGN_OR_RETURN(const CountedMask mask, Count(context, std::move(array.tensor)));
  ASSIGN_OR_RETURN(array.tensor, Offsets(context, mask, array.axes));
  array.axes = Layout::Contiguous(kMaxElements);
  return absl::OkStatus();
}

absl::StatusOr<Shape> BroadcastArrays(const std::vector<IndexArray>& arrays) {
  const auto format = [](std::string* out, const IndexArray& array) {
    out->append(FormatShape(array.tensor.shape));
  };
  Shape shape;
  for (const IndexArray& array : arrays) {
    const std::optional<Shape> grown = BroadcastShapes(shape, array.tensor.shape);
    if (!grown) {
      return Error(Reason::kInvalidIndex, "the index's arrays have shapes ",
                   absl::StrJoin(arrays, ", ", format), ", which do not broadcast together");
    }
    shape = *grown;
  }
  return shape;
}

// Whether an int64 array over an axis of stride 1 can stand as its own offsets, which it can if no
// index is negative or out of range. Finding out costs half as much as writing offsets.
absl::StatusOr<bool> IsOwnOffsets(Context& context, const IndexArray& array) {
  const Tensor& index = array.tensor;
  const Axis axis = array.axes.axes[0];
  if (index.dtype != DType::kInt64 || axis.stride != 1) return false;
  ASSIGN_OR_RETURN(const Tensor size, context.Constant(axis.size, DType::kUInt64));
  ASSIGN_OR_RETURN(Tensor outside, context.AllocateBits(index.shape));
  RETURN_IF_ERROR(context.Launch(
      kernels::Compare{kernels::Relation::kLessEqual, DType::kUInt64, SourceOf(size, index.shape),
                       SourceOf({DType::kUInt64, index.shape, index.buffer}, index.shape),
                       outside.buffer.data<uint64_t>()}));
  ASSIGN_OR_RETURN(const CountedMask counted, Count(context, std::move(outside)));
  return counted.trues == 0;
}

absl::Status AddOffsets(Context& context, IndexArray array, bool accumulate, Tensor& offsets) {
  const DType dtype = array.tensor.dtype == DType::kUInt64 ? DType::kUInt64 : DType::kInt64;
  ASSIGN_OR_RETURN(const Tensor index, As(context, std::move(array.tensor), dtype));
  const kernels::TypedSource source = SourceOf(index, offsets.shape);
  const Axis axis = array.axes.axes[0];

  const int64_t none = offsets.size();
  ASSIGN_OR_RETURN(const Tensor first_bad, context.Constant(none, DType::kInt64));
  RETURN_IF_ERROR(context.Launch(kernels::IndexOffsets{
      source, axis, accumulate, offsets.buffer.data<int64_t>(), first_bad.buffer.data<int64_t>()}));
  ASSIGN_OR_RETURN(const int64_t position, context.Read(first_bad.buffer.data<int64_t>(), none));
  if (position == none) return absl::OkStatus();

  ASSIGN_OR_RETURN(const int64_t bad,
                   context.Read(index.buffer.data<int64_t>(source.layout.OffsetOf(position)), 0));
  return IndexOutOfRange(LoadScalar(dtype, &bad), array.first_axis, axis.size);
}

}  // namespace

absl::Status IndexOutOfRange(const Scalar& index, int axis, int64_t size) {
  return Error(Reason::kInvalidIndex, "index ", FormatScalar(index), " is out of bounds for axis ",
               axis, " with size ", size);
}

absl::StatusOr<Tensor> Offsets(Context& context, std::vector<IndexArray> arrays) {
  for (IndexArray& array : arrays) {
    if (array.tensor.dtype == DType::kBool) RETURN_IF_ERROR(ReplaceMask(context, array));
  }
  if (arrays.size() == 1) {
    ASSIGN_OR_RETURN(const bool own, IsOwnOffsets(context, arrays[0]));
    if (own) return std::move(arrays[0].tensor);
  }
  ASSIGN_OR_RETURN(Shape shape, BroadcastArrays(arrays));
  ASSIGN_OR_RETURN(Tensor offsets, context.Allocate(DType::kInt64, std::move(shape)));
  for (size_t i = 0; i < arrays.size(); ++i) {
    RETURN_IF_ERROR(AddOffsets(context, std::move(arrays[i]), /*accumulate=*/i > 0, offsets));
  }
  return offsets;
}

absl::StatusOr<Tensor> Offsets(Context& context, const CountedMask& mask, const Layout& axes) {
  ASSIGN_OR_RETURN(Tensor offsets, context.Allocate(DType::kInt64, {mask.trues}));
  RETURN_IF_ERROR(WritePositions(context, mask, axes, offsets.buffer.data<int64_t>()));
  return offsets;
}

int64_t SpanOf(const Selection& selection) {
  int64_t span = 1;
  for (const IndexArray& array : selection.arrays) {
    for (const Axis& axis : array.axes.axes) span += (axis.size - 1) * std::abs(axis.stride);
  }
  return span;
}

absl::StatusOr<Shape> PickedShape(const Selection& selection, const Tensor& offsets) {
  Shape shape = Concat(ShapeOf(selection.outer), offsets.shape, ShapeOf(selection.inner));
  RETURN_IF_ERROR(Within("the index names too many elements", CheckShape(shape)));
  return shape;
}

kernels::Picks PicksOf(const Selection& selection, const Tensor& offsets) {
  return {selection.outer, offsets.buffer.data<int64_t>(), offsets.size(), selection.inner};
}

}  // namespace tensift::ops
