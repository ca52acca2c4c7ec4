#include "server/runtime/device.h"

#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"
#include "kernels/cpu/cpu_stream.h"
#include "server/runtime/account.h"
#include "server/runtime/pool.h"

namespace tensift::runtime {
namespace {

// Two let one large write compute while another waits for its sync.
constexpr int kGeneralScribes = 2;

}  // namespace

class Device::GpuCanvas : public store::Canvas {
 public:
  GpuCanvas(Device& device, std::byte* bytes) : device_(device), bytes_(bytes) {}

  absl::Status Read(int64_t offset, void* out, int64_t bytes) override {
    const std::lock_guard lock(device_.export_mutex_);
    device_.export_stream_->Download(bytes_ + offset, out, bytes);
    return device_.export_stream_->Wait();
  }
  absl::Status Write(int64_t offset, std::string_view bytes) override {
    const std::lock_guard lock(device_.export_mutex_);
    device_.export_stream_->Upload(bytes.data(), bytes_ + offset, std::ssize(bytes));
    return device_.export_stream_->Wait();
  }

 private:
  Device& device_;
  std::byte* const bytes_;
};

Device::Device(std::string name, std::unique_ptr<kernels::Gpu> gpu, const Size& size)
    : Place(std::move(name), size.store_limit),
      gpu_(std::move(gpu)),
      worker_count_(size.workers),
      budget_(gpu_ ? "--gpu-memory-limit" : "--memory-limit", size.memory_limit) {
  // A GPU's worker cannot give way, since its work lives on its stream.
  const Workers::Size workers{.express = 1, .general = size.workers, .gives_way = !gpu_};
  const Workers::Size scribes{
      .express = 1, .general = kGeneralScribes, .first_number = workers.thread_count()};
  thread_count_ = workers.thread_count() + scribes.thread_count();
  workers_ = std::make_unique<Workers>(workers);
  scribes_ = std::make_unique<Workers>(scribes);
}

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
  for (int thread = 0; thread < thread_count_; ++thread) {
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
               ", where ", budget_.flag(), " is ", FormatBytes(budget_.limit()),
               stored > 0 ? absl::StrCat(" and resident tensors take ", FormatBytes(stored)) : "",
               "; raise that, or ", stored > 0 ? "delete tensors, or " : "", "work in parts");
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

void Device::Charge(int64_t bytes) { bytes > 0 ? budget_.Charge(bytes) : budget_.Release(-bytes); }

int64_t Device::FootprintOf(int64_t bytes) const { return Footprint(bytes); }

int64_t Device::CapacityOf(const Buffer& buffer) const { return Account::CapacityOf(buffer); }

absl::StatusOr<Tensor> Device::ToHost(Tensor tensor, Allocator& host) {
  if (!gpu_ || tensor.size() == 0) return tensor;
  RETURN_IF_ERROR(Within(name(), health()));
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(tensor.dtype, tensor.shape, host));
  const std::lock_guard lock(export_mutex_);
  export_stream_->Download(tensor.buffer.data(), copy.buffer.data(), copy.byte_size());
  RETURN_IF_ERROR(export_stream_->Wait());
  return copy;
}

absl::StatusOr<Buffer> Device::Allocate(int64_t bytes, Allocator& host) {
  if (!gpu_) return host.Allocate(bytes);
  RETURN_IF_ERROR(Within(name(), health()));
  const std::lock_guard lock(export_mutex_);
  absl::StatusOr<Buffer> buffer = Overhead(*this, *export_stream_->device_memory()).Allocate(bytes);
  RETURN_IF_ERROR(export_stream_->Wait());
  return buffer;
}

std::unique_ptr<store::Canvas> Device::CanvasOf(const Buffer& buffer) {
  if (gpu_) return std::make_unique<GpuCanvas>(*this, buffer.data());
  return std::make_unique<store::HostCanvas>(buffer.data());
}

}  // namespace tensift::runtime
