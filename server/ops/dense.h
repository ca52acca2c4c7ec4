// Taking a value from one form to another. That changes how the value is held, for every copy of
// it, and never its elements.
#pragma once

#include "server/ops/context.h"
#include "server/ops/value.h"

namespace tensift::ops {

// The value as a tensor of its type. That may be a buffer that it read and nobody else holds.
absl::StatusOr<Tensor> Dense(Context& context, const Value& value);

// Writes the value's elements to a tensor of its type and shape, which the value does not read.
absl::Status WriteOut(Context& context, const Value& value, const Tensor& out);

// The value as a formula with no filter and no patch.
absl::StatusOr<Formula> FormulaOf(Context& context, const Value& value);

// The value seen through `slicing`, which touches only what is seen.
absl::StatusOr<Formula> Sliced(Context& context, const Value& value, const Slicing& slicing);

// The same elements in another shape. As in NumPy, it copies only where no strides will do.
absl::StatusOr<Value> Reshaped(Context& context, const Value& x, const Shape& shape);

// `x`, which is not of bits, after one more write. That is left out if it has no elements.
absl::StatusOr<Value> Patched(Context& context, const Value& x, Patch patch);

// A new tensor of the formula's elements, always.
absl::StatusOr<Tensor> Computed(Context& context, const Formula& formula);

// Writes the formula's elements to a part of a new tensor, which has their dtype.
absl::Status WriteInto(Context& context, const Formula& formula, const Tensor& tensor,
                       const Layout& part);

// A view of new memory, which holds once each element that broadcasting repeats.
absl::StatusOr<Formula> Detached(Context& context, const Formula& formula);

// A view of elements and not of bits: the formula itself if it is one.
absl::StatusOr<Formula> Viewed(Context& context, const Formula& formula);
// The formula itself if it reads one tensor of elements, and otherwise that view. To gather from
// it, gather from its read, so that only what is picked gets computed.
absl::StatusOr<Formula> WithOneRead(Context& context, const Formula& formula);

// A view, as a primitive reads it.
inline kernels::Source SourceOf(const Formula& view) {
  return {view.buffer().data(), view.layout()};
}

}  // namespace tensift::ops
