// The GPU's kernels, built for the host.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "kernels/cuda/kernel.h"

namespace tensift {

// Of the kernels that CUB runs on a GPU. Here they only overwrite it.
inline constexpr int64_t kHostWorkspaceBytes = 767;

// The buffers that `kernel` names. Those that it does not need may be null.
std::vector<const void*> BuffersOf(const kernels::cuda::Kernel& kernel);

void RunOnHost(const kernels::cuda::Kernel& kernel, std::mt19937_64& random);

}  // namespace tensift
