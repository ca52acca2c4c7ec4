// A value in the form that a primitive needs. Each function returns its argument, with no copy, if
// that already has the form.
#pragma once

#include "kernels/primitives.h"
#include "server/ops/context.h"
#include "server/ops/scope.h"

namespace tensift::ops {

// Empty for a scalar.
ShapeSpan ShapeOf(const Value& value);
// For a scalar, the dtype that it has alone.
DType DTypeOf(const Value& value);
// NumPy's result_type, in which a scalar is weak.
DType CommonDType(const Value& a, const Value& b);

// Whole elements, not bits.
absl::StatusOr<Tensor> Unpacked(Context& context, Tensor x);
// One bit for each element: whether it is not zero.
absl::StatusOr<Tensor> Packed(Context& context, Value value);
// Unpacked elements of `dtype`. A tensor is cast; a scalar is refused unless it fits.
absl::StatusOr<Tensor> As(Context& context, Value value, DType dtype);
// The unpacked tensor `x`, broadcast to `shape`.
absl::StatusOr<Tensor> Grown(Context& context, Tensor x, const Shape& shape);

// A new tensor of the elements of the unpacked `x` that `layout` names.
absl::StatusOr<Tensor> Copied(Context& context, const Tensor& x, const Layout& layout);
absl::StatusOr<Tensor> Zeros(Context& context, DType dtype, const Shape& shape);

// A packed or an unpacked tensor as a primitive reads it, broadcast to `shape`.
kernels::Bits BitsOf(const Tensor& packed, ShapeSpan shape);
kernels::TypedSource SourceOf(const Tensor& unpacked, ShapeSpan shape);

}  // namespace tensift::ops
