// The driver interface on the CUDA runtime, and the machine's GPUs behind it.
#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/cuda/driver.h"
#include "kernels/cuda/gpu_stream.h"
#include "kernels/cuda/launch.h"
#include "kernels/gpu.h"
#include "tensor/error.h"

namespace tensift::kernels {
namespace cuda {
namespace {

absl::Status Check(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  // The thread also remembers the error, and CUB would take it for that of its own next launch.
  cudaGetLastError();
  return Error(error == cudaErrorMemoryAllocation ? Reason::kMemoryLimit : Reason::kDeviceFailed,
               cudaGetErrorString(error), " (", cudaGetErrorName(error), ")");
}

cudaStream_t Native(Driver::Queue queue) { return reinterpret_cast<cudaStream_t>(queue); }
cudaEvent_t Native(Driver::Event event) { return reinterpret_cast<cudaEvent_t>(event); }

class CudaDriver final : public Driver {
 public:
  CudaDriver(int ordinal, cudaMemPool_t pool) : ordinal_(ordinal), pool_(pool) {}

  absl::StatusOr<Queue> NewQueue() override {
    cudaStream_t stream = nullptr;
    RETURN_IF_ERROR(Call(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking));
    return reinterpret_cast<Queue>(stream);
  }
  absl::Status Delete(Queue queue) override { return Call(cudaStreamDestroy, Native(queue)); }

  absl::StatusOr<void*> Allocate(Queue queue, int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_ERROR(Call(cudaMallocFromPoolAsync, &memory, bytes, pool_, Native(queue)));
    return memory;
  }
  absl::Status Free(Queue queue, void* memory) override {
    return Call(cudaFreeAsync, memory, Native(queue));
  }
  absl::Status Trim(int64_t bytes) override { return Call(cudaMemPoolTrimTo, pool_, bytes); }

  absl::StatusOr<void*> AllocatePinned(int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_ERROR(Call(cudaHostAlloc, &memory, bytes, cudaHostAllocDefault));
    return memory;
  }
  absl::Status FreePinned(void* memory) override { return Call(cudaFreeHost, memory); }

  absl::Status Copy(Queue queue, const void* from, void* to, int64_t bytes) override {
    return Call(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, Native(queue));
  }

  absl::StatusOr<int64_t> WorkspaceBytes(const Kernel& kernel) override {
    size_t bytes = 0;
    RETURN_IF_ERROR(Call(MeasureWorkspace, kernel, bytes));
    return bytes;
  }
  absl::Status Launch(Queue queue, const Kernel& kernel) override {
    return Call(LaunchKernel, kernel, Native(queue));
  }

  absl::StatusOr<Event> NewEvent() override {
    cudaEvent_t event = nullptr;
    // By default a thread that waits for an event spins, on a core that a CPU worker could use.
    RETURN_IF_ERROR(
        Call(cudaEventCreateWithFlags, &event, cudaEventDisableTiming | cudaEventBlockingSync));
    return reinterpret_cast<Event>(event);
  }
  absl::Status Delete(Event event) override { return Call(cudaEventDestroy, Native(event)); }
  absl::Status Record(Queue queue, Event event) override {
    return Call(cudaEventRecord, Native(event), Native(queue));
  }
  absl::Status Follow(Queue queue, Event event) override {
    return Call(cudaStreamWaitEvent, Native(queue), Native(event), cudaEventWaitDefault);
  }
  absl::Status Wait(Event event) override { return Call(cudaEventSynchronize, Native(event)); }

 private:
  // CUDA keeps a current device for each thread, and any thread may come here.
  template <class Function, class... Arguments>
  absl::Status Call(Function function, Arguments&&... arguments) const {
    RETURN_IF_ERROR(Check(cudaSetDevice(ordinal_)));
    return Check(function(std::forward<Arguments>(arguments)...));
  }

  const int ordinal_;
  cudaMemPool_t pool_;
};

absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int ordinal) {
  cudaDeviceProp card;
  RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&card, ordinal)));
  RETURN_IF_ERROR(Check(cudaSetDevice(ordinal)));
  RETURN_IF_ERROR(Within(absl::StrCat("the kernels do not load on ", card.name, ", which is sm_",
                                      card.major, card.minor),
                         Check(FindDeviceCode())));

  cudaMemPool_t pool = nullptr;
  RETURN_IF_ERROR(Within("no memory pool", Check(cudaDeviceGetDefaultMemPool(&pool, ordinal))));
  // Left at zero, every wait would give all freed memory back. Trim does that instead.
  uint64_t threshold = std::numeric_limits<uint64_t>::max();
  RETURN_IF_ERROR(
      Check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold)));
  return NewGpu(std::make_unique<CudaDriver>(ordinal, pool), card.name, card.totalGlobalMem);
}

std::string FormatVersion(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

absl::StatusOr<int> CountDevices() {
  int version = 0;
  RETURN_IF_ERROR(Check(cudaDriverGetVersion(&version)));
  if (version == 0) return Error(Reason::kDeviceUnavailable, "no NVIDIA driver is installed");

  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    return Error(Reason::kDeviceUnavailable, "the NVIDIA driver is too old: it supports CUDA ",
                 FormatVersion(version), ", and this build needs ", FormatVersion(CUDART_VERSION));
  }
  if (error == cudaErrorNoDevice || (error == cudaSuccess && count == 0)) {
    return Error(Reason::kDeviceUnavailable,
                 "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  RETURN_IF_ERROR(Within("CUDA did not start", Check(error)));
  return count;
}

}  // namespace
}  // namespace cuda

absl::StatusOr<std::vector<std::unique_ptr<Gpu>>> OpenGpus() {
  // Loading a kernel at its first launch can wait for the whole device, or find the card full.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*overwrite=*/0);
  const absl::StatusOr<int> count = cuda::CountDevices();
  if (!count.ok()) return Error(Reason::kDeviceUnavailable, count.status().message());

  std::vector<std::unique_ptr<Gpu>> gpus;
  bool any_usable = false;
  for (int ordinal = 0; ordinal < *count; ++ordinal) {
    absl::StatusOr<std::unique_ptr<Gpu>> gpu = cuda::OpenGpu(ordinal);
    any_usable |= gpu.ok();
    gpus.push_back(gpu.ok()
                       ? *std::move(gpu)
                       : cuda::UnusableGpu(Error(Reason::kDeviceUnavailable, "cuda:", ordinal,
                                                 " cannot be used: ", gpu.status().message())));
  }
  if (!any_usable) return gpus.front()->health();
  return gpus;
}

}  // namespace tensift::kernels
