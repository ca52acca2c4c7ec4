#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/program/functions.h"
#include "core/tensor/scalar.h"

namespace tensift {

// Python's arithmetic on numbers. NumPy's would answer `1 / 3` with a 0-d float64 tensor, which
// widens a float32 where the number does not. `b` is null for a function of one number. Gives
// nothing for a function that Python leaves to NumPy, for `~` of a bool, and for operands that the
// function does not take.
std::optional<absl::StatusOr<Scalar>> Fold(Function function, const Scalar& a, const Scalar* b);

// The same where NumPy may not stand in, so that it refuses the rest. It also has `conjugate`, and
// Python's `min`, `max`, `int` and `round` as kMinimum, kMaximum, kTrunc and kRint.
absl::StatusOr<Scalar> FoldOrRefuse(Function function, const Scalar& a, const Scalar* b);

}  // namespace tensift
