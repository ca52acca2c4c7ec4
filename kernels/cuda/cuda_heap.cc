#include "kernels/cuda/cuda_heap.h"

#include <cstdint>
#include <limits>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/cuda/cuda_status.h"

namespace tensift::kernels::cuda {
namespace {

class PooledHeap final : public CudaHeap {
 public:
  explicit PooledHeap(cudaMemPool_t pool) : pool_(pool) {}

  cudaError_t Allocate(cudaStream_t stream, size_t bytes, void** memory) override {
    return cudaMallocFromPoolAsync(memory, bytes, pool_, stream);
  }
  cudaError_t Free(cudaStream_t stream, void* memory) override {
    return cudaFreeAsync(memory, stream);
  }
  cudaError_t Trim(size_t bytes) override { return cudaMemPoolTrimTo(pool_, bytes); }

 private:
  cudaMemPool_t pool_;
};

// cudaFree knows nothing of streams, so a free is only noted, with an event for the work before it.
class PlainHeap final : public CudaHeap {
 public:
  ~PlainHeap() override { Trim(0); }

  // Memory freed on a stream counts as room for its next allocation, as it would in a pool.
  cudaError_t Allocate(cudaStream_t stream, size_t bytes, void** memory) override {
    const cudaError_t error = GiveBack(/*awaited=*/stream);
    return error != cudaSuccess ? error : cudaMalloc(memory, bytes);
  }

  cudaError_t Free(cudaStream_t stream, void* memory) override {
    cudaEvent_t unused = nullptr;
    cudaError_t error =
        cudaEventCreateWithFlags(&unused, cudaEventDisableTiming | cudaEventBlockingSync);
    if (error == cudaSuccess) error = cudaEventRecord(unused, stream);
    if (error != cudaSuccess) return error;
    const std::lock_guard lock(mutex_);
    noted_.push_back({memory, stream, unused});
    return cudaSuccess;
  }

  cudaError_t Trim(size_t /*bytes*/) override { return GiveBack(/*awaited=*/nullptr); }

 private:
  struct Noted {
    void* memory;
    cudaStream_t stream;
    cudaEvent_t unused;
  };

  // Frees what no work still uses, and waits to free all that was noted on the `awaited` stream.
  cudaError_t GiveBack(cudaStream_t awaited) {
    std::vector<Noted> due;
    std::unique_lock lock(mutex_);
    for (const Noted& block : std::exchange(noted_, {})) {
      const bool stays = block.stream != awaited && Query(block.unused) == cudaErrorNotReady;
      (stays ? noted_ : due).push_back(block);
    }
    lock.unlock();
    for (const Noted& block : due) {
      cudaError_t error = cudaEventSynchronize(block.unused);
      if (error == cudaSuccess) error = cudaFree(block.memory);
      if (error == cudaSuccess) error = cudaEventDestroy(block.unused);
      if (error != cudaSuccess) return error;
    }
    return cudaSuccess;
  }

  std::mutex mutex_;  // Guards `noted_`. Nothing waits for the card under it.
  std::vector<Noted> noted_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CudaHeap>> NewPooledHeap(int ordinal) {
  cudaMemPool_t pool = nullptr;
  RETURN_IF_ERROR(Check(cudaDeviceGetDefaultMemPool(&pool, ordinal)));
  // Left at zero, every wait would give all freed memory back. Trim does that instead.
  uint64_t threshold = std::numeric_limits<uint64_t>::max();
  RETURN_IF_ERROR(
      Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold)));
  return std::make_unique<PooledHeap>(pool);
}

std::unique_ptr<CudaHeap> NewPlainHeap() { return std::make_unique<PlainHeap>(); }

}  // namespace tensift::kernels::cuda
