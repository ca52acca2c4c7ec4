#include "kernels/cuda/device_memory.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "core/base/error.h"

namespace tensift::kernels::cuda {

DeviceMemory::DeviceMemory(Device& device, Device::Queue frees, Device::Event event)
    : device_(device), frees_(std::move(frees)), event_(std::move(event)) {}

DeviceMemory::~DeviceMemory() { device_.Drain(frees_.get(), event_.get()); }

DeviceMemory::Batch DeviceMemory::Begin(Driver::Queue queue) {
  const std::lock_guard lock(mutex_);
  open_[next_batch_] = queue;
  return next_batch_++;
}

void DeviceMemory::End(Batch batch) {
  const std::lock_guard lock(mutex_);
  open_.erase(batch);
  last_end_ = std::chrono::steady_clock::now();
}

absl::StatusOr<Buffer> DeviceMemory::Allocate(Batch batch, Driver::Queue queue, int64_t bytes) {
  ASSIGN_OR_RETURN(void* memory, device_.driver().Allocate(queue, std::max<int64_t>(bytes, 1)));
  std::shared_ptr<std::byte> owner(static_cast<std::byte*>(memory),
                                   [=, this](void* dropped) { Free(batch, dropped, bytes); });
  const std::lock_guard lock(mutex_);
  used_bytes_ += bytes;
  return Buffer(std::move(owner), bytes);
}

void DeviceMemory::Reclaim(Driver::Event event) {
  device_.Drain(frees_.get(), event);
  device_.Expect(device_.driver().Trim(0));
}

void DeviceMemory::Free(Batch batch, void* memory, int64_t bytes) {
  Driver& driver = device_.driver();
  const std::lock_guard lock(mutex_);
  if (const auto own = open_.find(batch); own != open_.end()) {
    device_.Expect(driver.Free(own->second, memory));
  } else {
    for (const auto& [other, queue] : open_) {
      device_.Expect(driver.Record(queue, event_.get()));
      device_.Expect(driver.Follow(frees_.get(), event_.get()));
    }
    device_.Expect(driver.Free(frees_.get(), memory));
  }
  used_bytes_ -= bytes;
  unused_bytes_ += bytes;
}

void DeviceMemory::Trim(int64_t limit_bytes, std::chrono::steady_clock::time_point cutoff) {
  std::unique_lock lock(mutex_);
  const bool idle = open_.empty() && last_end_ < cutoff;
  const int64_t spare = idle ? 0 : std::max<int64_t>(limit_bytes - used_bytes_, 0);
  if (unused_bytes_ <= spare) return;
  const int64_t kept = used_bytes_ + spare;
  // CUDA keeps memory whose free the host has not seen finish. With no batch open, the frees wait
  // for nothing, so it is worth waiting for them.
  std::optional<Device::Event> freed;
  if (open_.empty()) {
    if (absl::StatusOr<Device::Event> event = device_.NewEvent(); event.ok()) {
      freed = *std::move(event);
      device_.Expect(device_.driver().Record(frees_.get(), freed->get()));
      unused_bytes_ = spare;
    }
  }
  // Giving memory back takes milliseconds, during which requests must still get theirs.
  lock.unlock();
  if (freed) device_.Expect(device_.driver().Wait(freed->get()));
  device_.Expect(device_.driver().Trim(kept));
}

}  // namespace tensift::kernels::cuda
