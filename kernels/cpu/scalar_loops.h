// The instructions that no vector unit helps with, which are therefore compiled only once.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd/simd.h"

namespace tensift::kernels::cpu {

// The loop of any function: a vector loop where there is one.
simd::Loop LoopOf(Function function, DType dtype);

void SearchAll(const Search& search, DType dtype, const void* x, int64_t size, int64_t* out);

}  // namespace tensift::kernels::cpu
