// When putting off a value's computation stops paying.
#pragma once

#include "server/ops/value.h"

namespace tensift::ops {

// Whether the buffers that only this value keeps alive take far more memory than it would dense.
bool Hoards(const Value& value);

// Whether computing it again for each of its readers would take longer than storing it once.
bool IsWorthSharing(const Value& value, int readers);

}  // namespace tensift::ops
