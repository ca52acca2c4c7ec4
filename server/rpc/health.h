#pragma once

#include <map>
#include <mutex>

#include "server/rpc/task.h"

namespace tensift::rpc {

// How far the server is on its way to stopping. Safe on any thread.
class Health {
 public:
  enum class Phase {
    kServing,
    kDraining,  // It takes calls, but wants them to go elsewhere.
    kStopping,  // It is closing its connections.
  };

  bool serving() const;
  // Moves on to `phase`, and wakes the watchers that wait for it. It never moves back.
  void Advance(Phase phase);

  // Calls `woken` once: when `phase` has been reached, or at Wake.
  void Watch(const void* watcher, Phase phase, absl::AnyInvocable<void()> woken);
  void Wake(const void* watcher);

 private:
  struct Wait {
    Phase phase;
    absl::AnyInvocable<void()> woken;
  };

  mutable std::mutex mutex_;
  Phase phase_ = Phase::kServing;      // Guarded by mutex_.
  std::map<const void*, Wait> waits_;  // By watcher. Guarded by mutex_.
};

}  // namespace tensift::rpc
