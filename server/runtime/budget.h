#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

namespace tensift::runtime {

using Clock = std::chrono::steady_clock;

// What a call ends with, and a wait is withdrawn with, once nobody is left to answer.
absl::Status CallerGone();

// Bytes that are reserved before they are allocated. A caller that waits in Reserve holds none, so
// nobody waits for it. One that waits in Resume may hold some, so Sweep ends that wait if it needs
// bytes which other waiters hold. Safe on any thread.
class Budget {
 public:
  // Runs on whichever thread decides, which may be inside gRPC, so it must do next to nothing.
  using Decided = absl::AnyInvocable<void(absl::Status)>;

  explicit Budget(int64_t limit) : limit_(limit) {}

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }
  int64_t waiting() const;

  // Returns true if the bytes are reserved now. Otherwise the caller waits its turn, and `decided`
  // learns whether it got them, was withdrawn, or was still waiting after `patience`.
  bool Reserve(const void* caller, int64_t bytes, Clock::duration patience, Decided decided);
  // For a caller that has had its turn and found it too little, and now holds only `held` bytes. It
  // gives back `spare` more, and waits ahead of those that have had no turn.
  void Resume(const void* caller, int64_t bytes, int64_t held, int64_t spare,
              Clock::time_point deadline, Decided decided);
  // Ends the caller's wait with `why`, if it is waiting.
  void Withdraw(const void* caller, const absl::Status& why);
  // Ends the waits that have run out of patience, and those for more than the `attainable` bytes
  // that will ever be free, which would hold up the queue for nothing.
  void Sweep(int64_t attainable);

  // For a caller that holds bytes already: goes before any waiter, and never waits.
  bool TryReserve(int64_t bytes);
  void Release(int64_t bytes);

 private:
  struct Waiter {
    const void* caller;
    int64_t bytes;
    Clock::time_point deadline;
    Decided decided;
    absl::Status outcome;
    bool resumed = false;
    int64_t held = 0;
  };

  // Grants what now fits, unlocks, and tells those and the `ended` waiters.
  void Settle(std::unique_lock<std::mutex> lock, std::list<Waiter> ended);

  const int64_t limit_;
  mutable std::mutex mutex_;
  std::atomic<int64_t> used_ = 0;  // Changed only under mutex_.
  std::list<Waiter> waiters_;      // Guarded by mutex_.
  Clock::time_point head_since_;   // Guarded by mutex_. When the queue last moved.
};

}  // namespace tensift::runtime
