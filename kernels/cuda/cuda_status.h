#pragma once

#include <cuda_runtime_api.h>

#include "core/base/error.h"

namespace tensift::kernels::cuda {

// The outcome of a call of the CUDA runtime, as driver.h reports it.
inline absl::Status Check(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  // The thread also remembers the error, and CUB would take it for that of its own next launch.
  cudaGetLastError();
  return Error(error == cudaErrorMemoryAllocation ? Reason::kMemoryLimit : Reason::kDeviceFailed,
               cudaGetErrorString(error), " (", cudaGetErrorName(error), ")",
               error == cudaErrorMemoryAllocation
                   ? "; lower --gpu-memory-limit to what the card has free"
                   : "");
}

// As cudaEventQuery, but work that is not over leaves no error behind.
inline cudaError_t Query(cudaEvent_t event) {
  const cudaError_t state = cudaEventQuery(event);
  if (state == cudaErrorNotReady) cudaGetLastError();
  return state;
}

}  // namespace tensift::kernels::cuda
