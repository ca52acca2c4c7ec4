#include "kernels/cuda/gpu_stream.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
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

// A thread visits up to about a hundred elements, so a card should take well under a second for
// these.
constexpr int64_t kThreadsAtOnce = int64_t{1} << 28;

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
      for (Kernel& kernel : Lower(primitive, scratch)) RETURN_IF_ERROR(LaunchInParts(kernel));
      return absl::OkStatus();
    });
  }

  // Half of it would leave a resident tensor half written, which nobody may then read.
  void LaunchTogether(absl::Span<const Launchable> all) override {
    Enqueue([&]() -> absl::Status {
      bool has_begun = false;
      for (const auto& [primitive, scratch] : all) {
        for (const Kernel& kernel : Lower(primitive, scratch)) {
          const absl::Status launched = device_.driver().Launch(queue_.get(), kernel);
          if (std::exchange(has_begun, true)) device_.Expect(launched);
          RETURN_IF_ERROR(device_.health());
          RETURN_IF_ERROR(launched);
        }
      }
      return absl::OkStatus();
    });
  }

  void set_still_wanted(const std::function<absl::Status()>& still_wanted) override {
    still_wanted_ = still_wanted;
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
  // A kernel cannot be stopped. So the queue never holds more than about kThreadsAtOnce threads
  // that were launched without asking.
  absl::Status LaunchInParts(Kernel& kernel) {
    auto* const grid = std::get_if<Grid>(&kernel);
    if (grid == nullptr || !still_wanted_) return device_.driver().Launch(queue_.get(), kernel);
    for (const int64_t end = grid->end; grid->begin < end; grid->begin = grid->end) {
      if (queued_threads_ >= kThreadsAtOnce) {
        device_.Drain(queue_.get(), event_.get());
        queued_threads_ = 0;
      }
      RETURN_IF_ERROR(still_wanted_());
      grid->end = std::min(end, grid->begin + kThreadsAtOnce);
      queued_threads_ += grid->end - grid->begin;
      RETURN_IF_ERROR(device_.driver().Launch(queue_.get(), kernel));
    }
    return absl::OkStatus();
  }

  // Delivers the downloads and the outcome of a queue that has drained.
  absl::Status Collect() {
    staging_.Finish();
    queued_threads_ = 0;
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
  std::function<absl::Status()> still_wanted_;
  int64_t queued_threads_ = 0;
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
