#include "kernels/cuda/cuda_heap.h"

#include <algorithm>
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
  ~PlainHeap() override { GiveBack(); }

  // Memory freed on a stream counts as room for its next allocation, as it would in a pool.
  cudaError_t Allocate(cudaStream_t stream, size_t bytes, void** memory) override {
    // The wait comes first, so that other threads can give memory back meanwhile.
    cudaError_t error = HasNoted(stream) ? cudaStreamSynchronize(stream) : cudaSuccess;
    if (error == cudaSuccess) error = GiveBack();
    return error != cudaSuccess ? error : cudaMalloc(memory, bytes);
  }

  cudaError_t Free(cudaStream_t stream, void* memory) override {
    cudaEvent_t unused = nullptr;
    cudaError_t error = cudaEventCreateWithFlags(&unused, cudaEventDisableTiming);
    if (error == cudaSuccess) error = cudaEventRecord(unused, stream);
    if (error != cudaSuccess) return error;
    const std::lock_guard lock(mutex_);
    noted_.push_back({memory, stream, unused});
    return cudaSuccess;
  }

  cudaError_t Trim(size_t /*bytes*/) override { return GiveBack(); }

 private:
  struct Noted {
    void* memory;
    cudaStream_t stream;
    cudaEvent_t unused;
  };

  bool HasNoted(cudaStream_t stream) {
    const std::lock_guard lock(mutex_);
    return std::ranges::count(noted_, stream, &Noted::stream) > 0;
  }

  // Returns once all that no work still uses is free. After an error the card is lost.
  cudaError_t GiveBack() {
    const std::lock_guard one_at_a_time(giving_back_);
    std::vector<Noted> due;
    std::unique_lock lock(mutex_);
    for (const Noted& block : std::exchange(noted_, {})) {
      (Query(block.unused) == cudaErrorNotReady ? noted_ : due).push_back(block);
    }
    lock.unlock();
    for (const Noted& block : due) {
      cudaError_t error = cudaFree(block.memory);
      if (error == cudaSuccess) error = cudaEventDestroy(block.unused);
      if (error != cudaSuccess) return error;
    }
    return cudaSuccess;
  }

  std::mutex giving_back_;  // Taken before `mutex_`.
  std::mutex mutex_;        // Guards `noted_`. Nothing waits for the card under it.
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
