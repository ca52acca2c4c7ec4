// Combining values into cells that an index names, where repeats add up.
#pragma once

#include <cstdint>

#include "server/ops/selection.h"
#include "server/ops/term.h"

namespace tensift::ops {

// x after NumPy's `function.at(x, index, values)`.
absl::StatusOr<Value> AccumulateAt(Context& context, Function function, const Value& x,
                                   const Selection& selection, Argument values);

// For each of `count` cells, the sum of the weights whose `cells` name it, in the weights' dtype.
// The two have one shape, and the cells are in range.
Term SumByCell(const Term& cells, const Term& weights, int64_t count);

}  // namespace tensift::ops
