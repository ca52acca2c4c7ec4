#include "server/runtime/device.h"

#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"
#include "kernels/cpu/cpu_stream.h"
#include "server/runtime/pool.h"

namespace tensift::runtime {

Device::Device(std::string name, std::unique_ptr<kernels::Gpu> gpu, const Size& size)
    : Place(std::move(name), size.store_limit),
      gpu_(std::move(gpu)),
      worker_count_(size.workers),
      budget_(size.memory_limit),
      workers_(std::make_unique<Workers>(/*express=*/1, size.workers)) {}

std::unique_ptr<Device> Device::ForCpu(const Size& size) {
  return std::unique_ptr<Device>(new Device("cpu", nullptr, size));
}

std::unique_ptr<Device> Device::ForGpu(int ordinal, std::unique_ptr<kernels::Gpu> gpu,
                                       const Size& size) {
  std::unique_ptr<Device> device(new Device(absl::StrCat("cuda:", ordinal), std::move(gpu), size));
  device->opened_ = device->OpenStreams();
  return device;
}

absl::Status Device::OpenStreams() {
  ASSIGN_OR_RETURN(export_stream_, gpu_->NewStream());
  for (int worker = 0; worker <= worker_count_; ++worker) {  // One more for the express worker.
    ASSIGN_OR_RETURN(streams_.emplace_back(), gpu_->NewStream());
  }
  return absl::OkStatus();
}

void Device::Trim(Clock::time_point cutoff) {
  if (gpu_ && health().ok()) gpu_->Trim(budget_.limit(), cutoff);
}

absl::Status Device::PastCapacity(int64_t bytes) const {
  const int64_t stored = held_bytes();
  return Error(Reason::kMemoryLimit, "the request needs ", FormatBytes(bytes), " on ", name(),
               ", where ", is_gpu() ? "--gpu-memory-limit" : "--memory-limit", " is ",
               FormatBytes(budget_.limit()),
               stored > 0 ? absl::StrCat(" and resident tensors take ", FormatBytes(stored)) : "");
}

DeviceInfo Device::Info() const {
  return {
      .name = name(),
      .description = gpu_ ? gpu_->description() : absl::StrCat("CPU with ", kernels::SimdTarget()),
      .workers = worker_count_,
      .memory_limit_bytes = budget_.limit(),
      .memory_used_bytes = budget_.used(),
      .store_limit_bytes = store_limit(),
      .store_used_bytes = stored_bytes(),
      .fault = std::string(health().message())};
}

int64_t Device::FootprintOf(int64_t bytes) const { return Footprint(bytes); }

absl::StatusOr<Tensor> Device::ToHost(Tensor tensor, Allocator& host) {
  if (!gpu_ || tensor.size() == 0) return tensor;
  RETURN_IF_ERROR(Within(name(), health()));
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(tensor.dtype, tensor.shape, host));
  const std::lock_guard lock(export_mutex_);
  export_stream_->Download(tensor.buffer.data(), copy.buffer.data(), copy.byte_size());
  RETURN_IF_ERROR(export_stream_->Wait());
  return copy;
}

}  // namespace tensift::runtime
