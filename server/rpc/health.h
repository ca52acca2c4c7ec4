#pragma once

#include <map>
#include <mutex>

#include "server/rpc/task.h"

namespace tensift::rpc {

// Whether the server wants new calls. It does from the start until StopServing. Safe on any thread.
class Health {
 public:
  bool serving() const;
  void StopServing();

  // Calls `woken` once: when serving has stopped, or at Wake.
  void Watch(const void* watcher, absl::AnyInvocable<void()> woken);
  void Wake(const void* watcher);

 private:
  mutable std::mutex mutex_;
  bool serving_ = true;                                         // Guarded by mutex_.
  std::map<const void*, absl::AnyInvocable<void()>> watchers_;  // Guarded by mutex_.
};

}  // namespace tensift::rpc
