// The arrays of an index, turned into one tensor of offsets.
#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor/scalar.h"
#include "server/ops/context.h"
#include "server/ops/selection.h"

namespace tensift::ops {

absl::Status IndexOutOfRange(const Scalar& index, int axis, int64_t size);

// An int64 tensor with the shape that the arrays broadcast to: where each of their combinations
// lies in x. Every index is in range if this succeeds.
absl::StatusOr<Tensor> Offsets(Context& context, std::vector<IndexArray> arrays);

// The offsets of a mask's true elements within `axes`.
absl::StatusOr<Tensor> Offsets(Context& context, const CountedMask& mask, const Layout& axes);

// More than the difference between any two offsets that the selection's arrays can give.
int64_t SpanOf(const Selection& selection);

// The shape of `x[index]`.
absl::StatusOr<Shape> PickedShape(const Selection& selection, const Tensor& offsets);

kernels::Picks PicksOf(const Selection& selection, const Tensor& offsets);

}  // namespace tensift::ops
