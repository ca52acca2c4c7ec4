// The arrays of an index, turned into one tensor of offsets.
#pragma once

#include <cstdint>

#include "core/tensor/scalar.h"
#include "server/ops/context.h"
#include "server/ops/selection.h"

namespace tensift::ops {

absl::Status IndexOutOfRange(const Scalar& index, int axis, int64_t size);

// Where the elements of `x[index]` lie, if those of its slicing lie at `sliced`. The offsets have
// the shape that the arrays broadcast to. Every index is in range if this succeeds.
absl::StatusOr<Picked> Pick(Context& context, const Selection& selection, const Layout& sliced);

// The same with one mask over all the indexed axes in the place of the selection's arrays.
absl::StatusOr<Picked> Pick(Context& context, const Selection& selection, const Layout& sliced,
                            const CountedMask& mask);

// A new tensor of the elements that are picked from a view's buffer.
absl::StatusOr<Tensor> Gather(Context& context, const Formula& view, const Picked& picked);

}  // namespace tensift::ops
