#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/program/functions.h"
#include "core/tensor/scalar.h"

namespace tensift {

// Python's arithmetic on real numbers. A server would answer `1 / 3` with a 0-d float64 tensor,
// which widens a float32 where the number does not. `b` is null for a function of one number.
// Gives nothing for a function that Python leaves to NumPy, for a complex number, for `& | ^ ~` of
// bools, and for operands that the function does not take.
std::optional<absl::StatusOr<Scalar>> Fold(Function function, const Scalar& a, const Scalar* b);

}  // namespace tensift
