#pragma once

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "core/base/error.h"
#include "core/program/activity.h"

namespace tensift::runtime {

using Clock = std::chrono::steady_clock;

// What a call ends with, and a wait is withdrawn with, once nobody is left to answer.
inline absl::Status CallerGone() { return Error(Reason::kCancelled, "the caller has gone away"); }

// What the engine is doing for a call. Safe on any thread.
class Errand {
 public:
  virtual ~Errand() = default;

  // It leaves any queue at once, and soon ends with kCancelled, unless its write has begun to land.
  virtual void Cancel() = 0;

  virtual Wait waits_for() const = 0;
  virtual int64_t memory_bytes() const { return 0; }
};

}  // namespace tensift::runtime
