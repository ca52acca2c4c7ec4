// Waiting for resident tensors to change. Safe on any thread.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "server/store/key.h"

namespace tensift::store {

class Watcher;

class Watchers {
 public:
  // Wakes those of one name. The others cost it nothing.
  void Notify(const Key& key);

 private:
  friend class Watcher;

  std::mutex mutex_;
  std::map<Key, std::set<Watcher*>> by_name_;  // Guarded by mutex_. No set is empty.
};

// Misses no change that comes after it is made, so make it before looking at the tensors.
class Watcher {
 public:
  // It runs inside a writer's commit, so it may only hand work to another thread.
  using Woken = absl::AnyInvocable<void()>;

  Watcher(Watchers& watchers, std::vector<Key> names);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  // Calls `woken` once, when there has been a change or a Wake since the last wait ended.
  void Wait(Woken woken);
  void Wake();

 private:
  friend class Watchers;

  void WakeLocked();

  Watchers& watchers_;
  const std::vector<Key> names_;

  // Guarded by watchers_.mutex_.
  bool is_due_ = false;
  Woken woken_;
};

}  // namespace tensift::store
