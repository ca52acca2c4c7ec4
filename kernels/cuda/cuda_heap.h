// A card's memory, in the order of its streams.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"

namespace tensift::kernels::cuda {

// Each call is as driver.h describes it, and needs the card to be the current device. Safe on any
// thread.
class CudaHeap {
 public:
  virtual ~CudaHeap() = default;

  virtual cudaError_t Allocate(cudaStream_t stream, size_t bytes, void** memory) = 0;
  virtual cudaError_t Free(cudaStream_t stream, void* memory) = 0;
  virtual cudaError_t Trim(size_t bytes) = 0;
};

// On CUDA's own pool.
absl::StatusOr<std::unique_ptr<CudaHeap>> NewPooledHeap(int ordinal);

// For a card without memory pools, as some virtual GPUs are. It keeps nothing for reuse, and CUDA
// may wait for all the card's streams whenever it frees, so it is slower.
std::unique_ptr<CudaHeap> NewPlainHeap();

}  // namespace tensift::kernels::cuda
