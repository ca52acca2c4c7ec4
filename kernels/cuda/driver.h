// All that the back end asks of CUDA. Tests put a double behind it.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/cuda/kernel.h"

namespace tensift::kernels::cuda {

// One device. Safe on any thread. A call that takes a queue only puts work on it, to run in order
// at any later time. Errors are kMemoryLimit where memory ran out, and otherwise kDeviceFailed.
class Driver {
 public:
  // Opaque handles: a CUDA stream and a CUDA event.
  using Queue = struct QueueState*;
  using Event = struct EventState*;

  virtual ~Driver() = default;

  virtual absl::StatusOr<Queue> NewQueue() = 0;
  virtual absl::Status Delete(Queue queue) = 0;

  // Device memory, which work may touch between these two points of the queues' order.
  virtual absl::StatusOr<void*> Allocate(Queue queue, int64_t bytes) = 0;
  virtual absl::Status Free(Queue queue, void* memory) = 0;
  // Freed memory is kept for reuse. This gives it back to the card until `bytes` are held in all.
  virtual absl::Status Trim(int64_t bytes) = 0;

  // Host memory that the device can copy to and from while the host goes on.
  virtual absl::StatusOr<void*> AllocatePinned(int64_t bytes) = 0;
  virtual absl::Status FreePinned(void* memory) = 0;

  // Between pinned and device memory, either way.
  virtual absl::Status Copy(Queue queue, const void* from, void* to, int64_t bytes) = 0;

  // The size of the `workspace` of a kernel that has one. None of its pointers is looked at.
  virtual absl::StatusOr<int64_t> WorkspaceBytes(const Kernel& kernel) = 0;
  virtual absl::Status Launch(Queue queue, const Kernel& kernel) = 0;

  virtual absl::StatusOr<Event> NewEvent() = 0;
  virtual absl::Status Delete(Event event) = 0;
  // Makes `event` stand for the work that is on `queue` now.
  virtual absl::Status Record(Queue queue, Event event) = 0;
  // Holds back later work on `queue` until the work that `event` stands for now is over.
  virtual absl::Status Follow(Queue queue, Event event) = 0;
  // Blocks the caller until that work is over.
  virtual absl::Status Wait(Event event) = 0;
};

}  // namespace tensift::kernels::cuda
