#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "server/store/disk/label.h"

namespace tensift::store {

// Gives out each number once, in rising order. They start from the clock, so that even a server
// with no data folder repeats none of its last run. Safe on any thread.
class Versions {
 public:
  int64_t Next() { return ++last_; }
  int64_t last() const { return last_; }

  // All later numbers will be larger than `version`.
  void Pass(int64_t version) {
    for (int64_t last = last_; last < version && !last_.compare_exchange_weak(last, version);) {
    }
  }

 private:
  std::atomic<int64_t> last_ = Clock::now().time_since_epoch() / std::chrono::microseconds(1);
};

}  // namespace tensift::store
