// The calls that only nvcc can compile. They act on the calling thread's current device.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "kernels/cuda/kernel.h"
#include "kernels/cuda/tuning.h"

namespace tensift::kernels::cuda {

// Fails if this build has no code that the device can run.
cudaError_t FindDeviceCode();

cudaError_t MeasureWorkspace(const Kernel& kernel, size_t& bytes);

cudaError_t LaunchKernel(const Kernel& kernel, const Tuning& tuning, cudaStream_t stream);

}  // namespace tensift::kernels::cuda
