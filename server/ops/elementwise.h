// What the elementwise operations share.
#pragma once

#include <optional>

#include "kernels/elementwise.h"
#include "server/ops/context.h"
#include "server/ops/scope.h"

namespace tensift::ops {

// Refuses a `b` that a function of one operand was given, or that one of two lacks.
absl::Status CheckArity(bool is_unary, const std::optional<Operand>& b);

// An operand for a primitive that casts as it reads: a scalar becomes `dtype`, and a tensor keeps
// its own.
absl::StatusOr<Tensor> AsOperand(Context& context, Value value, DType dtype);

// A packed tensor of `gate` applied to the truth of `a` and `b`, which broadcast.
absl::StatusOr<Tensor> Combine(Context& context, kernels::Gate gate, Value a, Value b);

}  // namespace tensift::ops
