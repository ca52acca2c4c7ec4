// The calls that only nvcc can compile. They act on the calling thread's current device.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "kernels/cuda/kernel.h"

namespace tensift::kernels::cuda {

// Fails if this build has no code that the device can run.
cudaError_t FindDeviceCode();

cudaError_t LaunchGrid(const Grid& grid, cudaStream_t stream);

// As CUB does, given no workspace these launch nothing and set `workspace_bytes`.
cudaError_t CallCub(const PrefixSum& sum, void* workspace, size_t& workspace_bytes,
                    cudaStream_t stream);
cudaError_t CallCub(const SortPairs& sort, void* workspace, size_t& workspace_bytes,
                    cudaStream_t stream);

}  // namespace tensift::kernels::cuda
