#pragma once

#include "absl/status/statusor.h"
#include "core/tensor/scalar.h"
#include "core/text/scanner.h"

namespace tensift {

// Reads one number as Python or JSON spells it: -7, 0xFF, 1_000, 2.5e-3, nan, -inf, 1+2j, True.
// An integer is exact, and is an int64_t unless only a uint64_t holds it.
absl::StatusOr<Scalar> ParseNumber(Scanner& scanner);

// One term of that, with no sign: an integer, a float or an imaginary number.
absl::StatusOr<Scalar> ParseUnsignedNumber(Scanner& scanner);

}  // namespace tensift
