// Elementwise functions and comparisons, with NumPy's rules for dtypes and shapes.
#pragma once

#include "core/program/operations.h"
#include "server/ops/elementwise.h"

namespace tensift::ops {

// arithmetic.cc. A function of one number ignores `b`.
absl::StatusOr<Value> Calculate(Context& context, Function function, Argument a, Argument b);

// predicates.cc
absl::StatusOr<Value> Compare(Context& context, op::Compare::Op relation, Argument a, Argument b);
absl::StatusOr<Value> IsNan(Context& context, const Value& x);
absl::StatusOr<Value> IsFinite(Context& context, const Value& x);

}  // namespace tensift::ops
