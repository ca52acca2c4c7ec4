// Waiting for resident tensors to change. Safe on any thread.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "server/store/key.h"

namespace tensift::store {

class Subscription;

class Subscriptions {
 public:
  // Wakes those of one name. The others cost it nothing.
  void Notify(const Key& key);

 private:
  friend class Subscription;

  std::mutex mutex_;
  std::map<Key, std::set<Subscription*>> by_name_;  // Guarded by mutex_. No set is empty.
};

// Misses no change that comes after it is made, so make it before looking at the tensors.
class Subscription {
 public:
  // It runs inside a writer's commit, so it may only hand work to another thread.
  using Woken = absl::AnyInvocable<void()>;

  Subscription(Subscriptions& subscriptions, std::vector<Key> names);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  // Calls `woken` once, when there has been a change or a Wake since the last wait ended.
  void Wait(Woken woken);
  void Wake();

 private:
  friend class Subscriptions;

  void WakeLocked();

  Subscriptions& subscriptions_;
  const std::vector<Key> names_;

  // Guarded by subscriptions_.mutex_.
  bool is_due_ = false;
  Woken woken_;
};

}  // namespace tensift::store
