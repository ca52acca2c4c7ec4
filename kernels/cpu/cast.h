#pragma once

#include <cstdint>

#include "core/tensor/dtype.h"

namespace tensift::kernels::cpu {

// Casts between two dtypes for which there is no vector loop, by way of a third.
void CastIndirectly(DType from, const void* x, int64_t size, DType to, void* out);

}  // namespace tensift::kernels::cpu
