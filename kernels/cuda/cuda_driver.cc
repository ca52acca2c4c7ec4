// The driver interface on the CUDA runtime, and the machine's GPUs behind it.
#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "kernels/cuda/cuda_heap.h"
#include "kernels/cuda/cuda_status.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/gpu_stream.h"
#include "kernels/cuda/launch.h"
#include "kernels/gpu.h"

namespace tensift::kernels {
namespace cuda {
namespace {

// Loading a kernel at its first launch can wait for the whole device, or find the card full. This
// runs before main, because setenv is not safe once there are threads.
[[gnu::constructor]] void LoadKernelsEagerly() {
  setenv("CUDA_MODULE_LOADING", "EAGER", /*overwrite=*/0);
}

cudaStream_t Native(Driver::Queue queue) { return reinterpret_cast<cudaStream_t>(queue); }
cudaEvent_t Native(Driver::Event event) { return reinterpret_cast<cudaEvent_t>(event); }

// `event` must be one for which cudaEventSynchronize sleeps.
cudaError_t SpinThenSleep(cudaEvent_t event, std::chrono::microseconds spin) {
  const auto end = std::chrono::steady_clock::now() + spin;
  while (std::chrono::steady_clock::now() < end) {
    if (const cudaError_t state = Query(event); state != cudaErrorNotReady) return state;
    std::this_thread::yield();
  }
  return cudaEventSynchronize(event);
}

class CudaDriver final : public Driver {
 public:
  CudaDriver(int ordinal, std::unique_ptr<CudaHeap> heap, const Tuning& tuning)
      : ordinal_(ordinal), heap_(std::move(heap)), tuning_(tuning) {}

  absl::StatusOr<Queue> NewQueue() override {
    cudaStream_t stream = nullptr;
    RETURN_IF_ERROR(Call(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking));
    return reinterpret_cast<Queue>(stream);
  }
  absl::Status Delete(Queue queue) override { return Call(cudaStreamDestroy, Native(queue)); }

  absl::StatusOr<void*> Allocate(Queue queue, int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_ERROR(Call(&CudaHeap::Allocate, heap_, Native(queue), bytes, &memory));
    return memory;
  }
  absl::Status Free(Queue queue, void* memory) override {
    return Call(&CudaHeap::Free, heap_, Native(queue), memory);
  }
  absl::Status Trim(int64_t bytes) override { return Call(&CudaHeap::Trim, heap_, bytes); }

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
    return Call(LaunchKernel, kernel, tuning_, Native(queue));
  }

  absl::StatusOr<Event> NewEvent() override {
    cudaEvent_t event = nullptr;
    // By default a thread that waits spins to the end, on a core that a CPU worker could use.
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
  absl::Status Wait(Event event) override {
    return Call(SpinThenSleep, Native(event), std::chrono::microseconds(tuning_.spin_us));
  }

 private:
  // CUDA keeps a current device for each thread, and any thread may come here.
  template <class Function, class... Arguments>
  absl::Status Call(Function function, Arguments&&... arguments) const {
    RETURN_IF_ERROR(Check(cudaSetDevice(ordinal_)));
    return Check(std::invoke(function, std::forward<Arguments>(arguments)...));
  }

  const int ordinal_;
  const std::unique_ptr<CudaHeap> heap_;
  const Tuning tuning_;
};

absl::StatusOr<std::unique_ptr<Gpu>> OpenGpu(int ordinal, const Tuning& tuning) {
  cudaDeviceProp card;
  RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&card, ordinal)));
  RETURN_IF_ERROR(Check(cudaSetDevice(ordinal)));
  RETURN_IF_ERROR(Within(absl::StrCat("the kernels do not load on ", card.name, ", which is sm_",
                                      card.major, card.minor),
                         Check(FindDeviceCode())));

  ASSIGN_OR_RETURN(std::unique_ptr<CudaHeap> heap,
                   card.memoryPoolsSupported ? NewPooledHeap(ordinal) : NewPlainHeap());
  return NewGpu(std::make_unique<CudaDriver>(ordinal, std::move(heap), tuning), card.name,
                card.totalGlobalMem);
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
  ASSIGN_OR_RETURN(const cuda::Tuning tuning, cuda::Tuning::FromEnvironment());
  const absl::StatusOr<int> count = cuda::CountDevices();
  if (!count.ok()) return Error(Reason::kDeviceUnavailable, count.status().message());

  std::vector<std::unique_ptr<Gpu>> gpus;
  bool any_usable = false;
  for (int ordinal = 0; ordinal < *count; ++ordinal) {
    absl::StatusOr<std::unique_ptr<Gpu>> gpu = cuda::OpenGpu(ordinal, tuning);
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
