// The machine's GPUs. A build links either the CUDA back end or one that has none behind this
// header.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/stream.h"

namespace tensift::kernels {

// Safe on any thread. It outlives its streams and their buffers.
class Gpu {
 public:
  virtual ~Gpu() = default;

  // The model, for people to read.
  virtual std::string description() const = 0;
  virtual int64_t memory_bytes() const = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;

  // Gives freed memory back to the card: what lies beyond `limit_bytes` in all, or all of it if no
  // work has ended since `cutoff`. Until then it is kept for the next request.
  virtual void Trim(int64_t limit_bytes, std::chrono::steady_clock::time_point cutoff) = 0;

  // OK until an error leaves the device unusable for the rest of the process; then that error.
  virtual absl::Status health() const = 0;
};

// Every visible GPU in the driver's order, or kDeviceUnavailable with the reason why there is none.
// A mistake in the environment's settings for them is kInvalidValue.
absl::StatusOr<std::vector<std::unique_ptr<Gpu>>> OpenGpus();

}  // namespace tensift::kernels
