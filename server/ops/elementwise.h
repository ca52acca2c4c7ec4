// Extending a value's formula. Nothing is computed, unless a formula grows too long or would be
// computed again for each element that it is broadcast to.
#pragma once

#include <initializer_list>
#include <optional>
#include <variant>

#include "core/program/operations.h"
#include "server/ops/context.h"
#include "server/ops/value.h"

namespace tensift::ops {

// An operand that may be a weak scalar.
using Argument = std::variant<Value, Scalar>;

// Empty for a scalar.
ShapeSpan ShapeOf(const Argument& argument);
// For a scalar, the dtype that it has alone.
DType DTypeOf(const Argument& argument);
// NumPy's result_type, in which a scalar is weak.
DType CommonDType(const Argument& a, const Argument& b);

// Refuses a `b` that a function of one operand was given, or that one of two lacks.
absl::Status CheckArity(int arity, const std::optional<Operand>& b);

// One instruction on operands that have the types that it takes, and broadcast together.
absl::StatusOr<Value> Apply(Context& context, const kernels::Action& action, Type type,
                            std::initializer_list<Value> operands);

// A value is cast, and is itself if it has the type. A scalar is refused unless it fits.
absl::StatusOr<Value> As(Context& context, Argument argument, Type type);

// The argument as a function or a relation takes a number of `dtype`: a short float is a float32,
// and a bool a uint8 that is 0 or 1.
absl::StatusOr<Value> AsNumber(Context& context, Argument argument, DType dtype);

// The value's formula, seen through a slicing that repeats elements.
absl::StatusOr<Formula> Repeated(Context& context, const Value& value, const Slicing& slicing);
absl::StatusOr<Formula> Broadcast(Context& context, const Value& value, ShapeSpan shape);

// The value with its elements in memory, as that type. See Dense.
absl::StatusOr<Tensor> DenseAs(Context& context, Argument argument, Type type);

// Waits for the exact value of a 0-d tensor, or of its real part. A rehearsal guesses zero.
absl::StatusOr<Scalar> ReadScalar(Context& context, const Value& value, Decides decides);

// The real parts of complex numbers for `which` 0, and the imaginary ones for 1.
absl::StatusOr<Value> PartOf(Context& context, const Value& value, int which);

}  // namespace tensift::ops
