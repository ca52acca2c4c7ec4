#pragma once

#include <string>

#include "server/ops/plan.h"

namespace tensift::ops {

// Bytes that two steps share exactly if they do the same to the same slots. Numbers count by their
// bits, since `x * 0.0` is not `x * -0.0`.
std::string SignatureOf(const PlannedStep& step);

}  // namespace tensift::ops
