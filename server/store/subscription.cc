#include "server/store/subscription.h"

#include <utility>

namespace tensift::store {

void Subscriptions::Notify(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(key);
  if (found == by_name_.end()) return;
  for (Subscription* subscription : found->second) subscription->WakeLocked();
}

Subscription::Subscription(Subscriptions& subscriptions, std::vector<Key> names)
    : subscriptions_(subscriptions), names_(std::move(names)) {
  const std::lock_guard lock(subscriptions_.mutex_);
  for (const Key& key : names_) subscriptions_.by_name_[key].insert(this);
}

Subscription::~Subscription() {
  const std::lock_guard lock(subscriptions_.mutex_);
  for (const Key& key : names_) {
    std::set<Subscription*>& those = subscriptions_.by_name_[key];
    those.erase(this);
    if (those.empty()) subscriptions_.by_name_.erase(key);
  }
}

void Subscription::Wait(Woken woken) {
  const std::lock_guard lock(subscriptions_.mutex_);
  woken_ = std::move(woken);
  if (is_due_) WakeLocked();
}

void Subscription::Wake() {
  const std::lock_guard lock(subscriptions_.mutex_);
  WakeLocked();
}

void Subscription::WakeLocked() {
  is_due_ = !woken_;
  if (woken_) std::exchange(woken_, nullptr)();
}

}  // namespace tensift::store
