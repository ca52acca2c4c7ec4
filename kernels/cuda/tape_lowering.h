// Chooses the kernels that carry out an Evaluate.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cuda/kernel.h"
#include "kernels/primitives.h"

namespace tensift::kernels::cuda {

int64_t TapeScratchBytes(const Evaluate& evaluate);

std::vector<Kernel> LowerTape(const Evaluate& evaluate, void* scratch);

}  // namespace tensift::kernels::cuda
