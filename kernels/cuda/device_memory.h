#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>

#include "absl/status/statusor.h"
#include "core/tensor/buffer.h"
#include "kernels/cuda/device.h"

namespace tensift::kernels::cuda {

// Buffers on one device, which any thread may drop at any time. Safe on any thread.
//
// A batch is one queue's work up to a Stream::Wait: in a server, one request. Until its batch ends,
// a buffer is known to that queue alone, and is freed on it, so the next allocation there can reuse
// it at once. Afterwards any queue may be using it, so it is freed on a queue of its own, behind
// every open batch.
class DeviceMemory {
 public:
  using Batch = int64_t;

  DeviceMemory(Device& device, Device::Queue frees, Device::Event event);
  ~DeviceMemory();

  // Comes before the batch's first work.
  Batch Begin(Driver::Queue queue);
  // Comes after its last work is over.
  void End(Batch batch);

  absl::StatusOr<Buffer> Allocate(Batch batch, Driver::Queue queue, int64_t bytes);

  // Waits, with the caller's `event`, for the frees behind other queues, and keeps nothing spare.
  void Reclaim(Driver::Event event);

  // As Gpu::Trim.
  void Trim(int64_t limit_bytes, std::chrono::steady_clock::time_point cutoff);

 private:
  void Free(Batch batch, void* memory, int64_t bytes);

  Device& device_;
  const Device::Queue frees_;

  std::mutex mutex_;  // Guards what follows.
  const Device::Event event_;
  std::map<Batch, Driver::Queue> open_;
  Batch next_batch_ = 0;
  std::chrono::steady_clock::time_point last_end_;
  int64_t used_bytes_ = 0;
  int64_t unused_bytes_ = 0;  // At least as much as has been freed and not given back.
};

}  // namespace tensift::kernels::cuda
