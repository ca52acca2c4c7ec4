// A value as a mask.
#pragma once

#include <cstdint>

#include "server/ops/context.h"
#include "server/ops/value.h"

namespace tensift::ops {

// Refuses any dtype but bool, for the operations that follow PyTorch.
absl::Status CheckBoolMask(const Value& mask);

// Refuses a mask that does not match the axes of `x` from `start` on, as NumPy does.
absl::Status CheckMaskCovers(ShapeSpan mask, ShapeSpan x, int start);

// One bit for each element: whether it is not zero. A value is packed once, and counted once.
absl::StatusOr<Tensor> BitsOf(Context& context, const Value& mask);
// The running counts of those bits. The last is the number of true ones.
absl::StatusOr<Tensor> CountsOf(Context& context, const Value& mask);
// Both, after waiting for that number. `guess` and `decides` are as in Context::Read.
absl::StatusOr<CountedMask> Count(Context& context, const Value& mask, int64_t guess = kMaxElements,
                                  Decides decides = Decides::kShape);

// Writes layout.OffsetOf(p) to `out` for the position p of each true element.
absl::Status WritePositions(Context& context, const CountedMask& mask, Layout layout, int64_t* out);
// The same, in a new tensor.
absl::StatusOr<Tensor> Positions(Context& context, const CountedMask& mask, Layout layout);

// The elements of `x`, which has the shape `cover.Whole()`, where the mask is true.
absl::StatusOr<Value> Select(Formula x, Cover cover, CountedMask mask);

}  // namespace tensift::ops
