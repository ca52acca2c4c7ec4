#pragma once

#include <optional>

#include "server/ops/context.h"
#include "server/ops/value.h"

namespace tensift::ops {

// A patched value as one formula, so that a later step can read it without a copy of the whole.
// Each patch becomes a choice between its values and what was there:
//
//   x after x[:, 2] *= 2  is  where([0, 0, 1, 0], x * 2, x)
//
// Nothing if the formula would be too long, or if a patch has no such form. It has one if it is of
// a slice or under a mask, and its values are defined outside its region too, or are few enough to
// be padded with zeros: those of `x[1:3] = y`, for x of one axis, are neither.
absl::StatusOr<std::optional<Formula>> Flattened(Context& context, Value::State& state);

}  // namespace tensift::ops
