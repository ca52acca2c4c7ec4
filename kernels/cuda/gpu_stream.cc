#include "kernels/cuda/gpu_stream.h"

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "kernels/cuda/device.h"
#include "kernels/cuda/device_memory.h"
#include "kernels/cuda/lowering.h"
#include "kernels/cuda/staging.h"

namespace tensift::kernels::cuda {
namespace {

class GpuStream final : public Stream, private Allocator {
 public:
  GpuStream(Device& device, DeviceMemory& memory, ChunkPool& chunks, Device::Queue queue,
            Device::Event event)
      : device_(device),
        memory_(memory),
        queue_(std::move(queue)),
        event_(std::move(event)),
        staging_(device, chunks, queue_.get()) {}

  // Queued copies still use the chunks, but nobody is waiting for their bytes.
  ~GpuStream() override { EndBatch(); }

  Allocator* device_memory() override { return this; }

  void Upload(const void* host, void* device, int64_t bytes) override {
    Enqueue([&] {
      return staging_.Upload(static_cast<const std::byte*>(host), static_cast<std::byte*>(device),
                             bytes);
    });
  }

  void Download(const void* device, void* host, int64_t bytes) override {
    Enqueue([&] {
      return staging_.Download(static_cast<const std::byte*>(device), static_cast<std::byte*>(host),
                               bytes);
    });
  }

  int64_t ScratchBytes(const Primitive& primitive) override {
    const absl::StatusOr<int64_t> bytes = ScratchBytesFor(primitive, device_.driver());
    Enqueue([&] { return bytes.status(); });
    return bytes.value_or(0);
  }

  void Launch(const Primitive& primitive, void* scratch) override {
    Enqueue([&]() -> absl::Status {
      const std::vector<Kernel> kernels = Lower(primitive, scratch);
      RETURN_IF_ERROR(device_.driver().Launch(queue_.get(), kernels.front()));
      // Half a primitive could leave a resident tensor half written, which nobody may then read.
      for (const Kernel& kernel : std::span(kernels).subspan(1)) {
        device_.Expect(device_.driver().Launch(queue_.get(), kernel));
        RETURN_IF_ERROR(device_.health());
      }
      return absl::OkStatus();
    });
  }

  absl::Status Wait() override {
    EndBatch();
    return Collect();
  }

  absl::Status WaitMidway() override {
    if (batch_) device_.Drain(queue_.get(), event_.get());
    return Collect();
  }

 private:
  // Delivers the downloads and the outcome of a queue that has drained.
  absl::Status Collect() {
    staging_.Finish();
    absl::Status failure = std::exchange(failure_, absl::OkStatus());
    RETURN_IF_ERROR(device_.health());
    return failure;
  }

  // A refusal is the caller's alone: it does not stick.
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    RETURN_IF_ERROR(device_.health());
    absl::StatusOr<Buffer> buffer = memory_.Allocate(batch(), queue_.get(), bytes);
    if (buffer.ok()) return buffer;

    // The room may be behind queued frees. Waiting for them also shows if the device is lost.
    device_.Drain(queue_.get(), event_.get());
    memory_.Reclaim(event_.get());
    RETURN_IF_ERROR(device_.health());
    buffer = memory_.Allocate(batch(), queue_.get(), bytes);
    if (buffer.ok()) return buffer;
    return Within(absl::StrCat("the GPU cannot supply ", FormatBytes(bytes)), buffer.status());
  }

  DeviceMemory::Batch batch() {
    if (!batch_) batch_ = memory_.Begin(queue_.get());
    return *batch_;
  }

  void EndBatch() {
    if (!batch_) return;
    device_.Drain(queue_.get(), event_.get());
    memory_.End(*batch_);
    batch_.reset();
  }

  void Enqueue(absl::FunctionRef<absl::Status()> work) {
    failure_.Update(device_.health());
    if (!failure_.ok()) return;
    batch();
    failure_ = work();
  }

  Device& device_;
  DeviceMemory& memory_;
  const Device::Queue queue_;
  const Device::Event event_;
  Staging staging_;
  std::optional<DeviceMemory::Batch> batch_;
  absl::Status failure_;
};

class DrivenGpu final : public Gpu {
 public:
  DrivenGpu(std::unique_ptr<Device> device, Device::Queue frees, Device::Event event,
            std::string description, int64_t memory_bytes)
      : device_(std::move(device)),
        description_(std::move(description)),
        memory_bytes_(memory_bytes),
        memory_(*device_, std::move(frees), std::move(event)),
        chunks_(*device_) {}

  std::string description() const override { return description_; }
  int64_t memory_bytes() const override { return memory_bytes_; }
  absl::Status health() const override { return device_->health(); }

  void Trim(int64_t limit_bytes, std::chrono::steady_clock::time_point cutoff) override {
    memory_.Trim(limit_bytes, cutoff);
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    ASSIGN_OR_RETURN(Device::Queue queue, device_->NewQueue());
    ASSIGN_OR_RETURN(Device::Event event, device_->NewEvent());
    return std::make_unique<GpuStream>(*device_, memory_, chunks_, std::move(queue),
                                       std::move(event));
  }

 private:
  const std::unique_ptr<Device> device_;
  const std::string description_;
  const int64_t memory_bytes_;
  DeviceMemory memory_;
  ChunkPool chunks_;
};

class AbsentGpu final : public Gpu {
 public:
  explicit AbsentGpu(absl::Status reason) : reason_(std::move(reason)) {}

  std::string description() const override { return "unusable"; }
  int64_t memory_bytes() const override { return 0; }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override { return reason_; }
  void Trim(int64_t, std::chrono::steady_clock::time_point) override {}
  absl::Status health() const override { return reason_; }

 private:
  const absl::Status reason_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gpu>> NewGpu(std::unique_ptr<Driver> driver, std::string description,
                                            int64_t memory_bytes) {
  auto device = std::make_unique<Device>(std::move(driver));
  ASSIGN_OR_RETURN(Device::Queue frees, device->NewQueue());
  ASSIGN_OR_RETURN(Device::Event event, device->NewEvent());
  return std::make_unique<DrivenGpu>(std::move(device), std::move(frees), std::move(event),
                                     std::move(description), memory_bytes);
}

std::unique_ptr<Gpu> UnusableGpu(absl::Status reason) {
  return std::make_unique<AbsentGpu>(std::move(reason));
}

}  // namespace tensift::kernels::cuda
