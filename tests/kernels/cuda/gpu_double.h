// A driver that takes every liberty with the order of work that CUDA may take, and fails when it is
// told to. Its kernels run on the PTX runner.
//
// Work runs only once the host waits for it, but a free runs as soon as its queue lets it. Work
// that touches anything but live device memory loses the device, as an illegal address does.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/base/error.h"
#include "core/base/units.h"
#include "kernels/gpu.h"

namespace tensift {

// A mistake that the back end could make, to show that it would not go unseen.
enum class Plant { kNone, kMissingWait, kEarlyFree };

// What the card is told, and what it has seen.
struct Card {
  int64_t memory_bytes = kGiB;
  int64_t foreign_bytes = 0;  // Taken by another program.
  Plant plant = Plant::kNone;
  // The driver call with this number, as `calls` counts them, fails for `failure` and does nothing.
  int64_t failing_call = -1;
  Reason failure = Reason::kDeviceFailed;
  bool next_kernel_faults = false;  // Which poisons the context.
  std::function<void()> while_trimming = [] {};

  int64_t calls = 0;
  int64_t waits = 0;
  int64_t kernels = 0;  // That have run.
  int64_t handles = 0;  // Queues and events.
  int64_t used_bytes = 0;
  int64_t held_bytes = 0;  // Used, or freed and kept for reuse.
  int64_t pinned_bytes = 0;
};

// Safe on any thread.
class GpuDouble {
 public:
  struct State;

  explicit GpuDouble(const Card& card = {});

  // Call it once. The result may outlive this.
  absl::StatusOr<std::unique_ptr<kernels::Gpu>> Open();

  Card card() const;
  void SetForeignBytes(int64_t bytes);
  void FaultNextKernel();

 private:
  std::shared_ptr<State> state_;
};

}  // namespace tensift
