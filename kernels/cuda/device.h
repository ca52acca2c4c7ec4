#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/driver.h"

namespace tensift::kernels::cuda {

// A driver, whether it can still be trusted, and owners for its handles. Safe on any thread.
//
// An error that poisons a CUDA context comes back from every later call, so it needs no list of
// codes to be known: the device is lost when waiting for it fails.
class Device {
 public:
  struct Release {
    void operator()(Driver::Queue queue) const { device->Expect(device->driver().Delete(queue)); }
    void operator()(Driver::Event event) const { device->Expect(device->driver().Delete(event)); }
    void operator()(std::byte* bytes) const { device->Expect(device->driver().FreePinned(bytes)); }

    Device* device;
  };
  using Queue = std::unique_ptr<QueueState, Release>;
  using Event = std::unique_ptr<EventState, Release>;
  using Pinned = std::unique_ptr<std::byte, Release>;

  explicit Device(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  Driver& driver() { return *driver_; }

  absl::Status health() const;

  // For the outcome of a call that a working device never fails: an error loses the device.
  void Expect(const absl::Status& outcome);

  absl::StatusOr<Queue> NewQueue();
  absl::StatusOr<Event> NewEvent();
  absl::StatusOr<Pinned> AllocatePinned(int64_t bytes);

  // Blocks until the work on `queue` is over, or the device is lost. No other thread may be using
  // `event`.
  void Drain(Driver::Queue queue, Driver::Event event);

 private:
  std::unique_ptr<Driver> driver_;

  mutable std::mutex mutex_;  // Guards `health_`. No other lock is taken under it.
  absl::Status health_;
};

}  // namespace tensift::kernels::cuda
