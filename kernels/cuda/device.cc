#include "kernels/cuda/device.h"

#include "core/base/error.h"

namespace tensift::kernels::cuda {

absl::Status Device::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

void Device::Expect(const absl::Status& outcome) {
  if (outcome.ok()) return;
  const std::lock_guard lock(mutex_);
  health_.Update(Error(Reason::kDeviceFailed, outcome.message()));
}

absl::StatusOr<Device::Queue> Device::NewQueue() {
  ASSIGN_OR_RETURN(Driver::Queue queue, driver_->NewQueue());
  return Queue(queue, {this});
}

absl::StatusOr<Device::Event> Device::NewEvent() {
  ASSIGN_OR_RETURN(Driver::Event event, driver_->NewEvent());
  return Event(event, {this});
}

absl::StatusOr<Device::Pinned> Device::AllocatePinned(int64_t bytes) {
  ASSIGN_OR_RETURN(void* memory, driver_->AllocatePinned(bytes));
  return Pinned(static_cast<std::byte*>(memory), {this});
}

void Device::Drain(Driver::Queue queue, Driver::Event event) {
  Expect(driver_->Record(queue, event));
  Expect(driver_->Wait(event));
}

}  // namespace tensift::kernels::cuda
