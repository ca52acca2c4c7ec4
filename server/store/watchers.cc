#include "server/store/watchers.h"

#include <utility>

namespace tensift::store {

void Watchers::Notify(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(key);
  if (found == by_name_.end()) return;
  for (Watcher* watcher : found->second) watcher->WakeLocked();
}

Watcher::Watcher(Watchers& watchers, std::vector<Key> names)
    : watchers_(watchers), names_(std::move(names)) {
  const std::lock_guard lock(watchers_.mutex_);
  for (const Key& key : names_) watchers_.by_name_[key].insert(this);
}

Watcher::~Watcher() {
  const std::lock_guard lock(watchers_.mutex_);
  for (const Key& key : names_) {
    std::set<Watcher*>& those = watchers_.by_name_[key];
    those.erase(this);
    if (those.empty()) watchers_.by_name_.erase(key);
  }
}

void Watcher::Wait(Woken woken) {
  const std::lock_guard lock(watchers_.mutex_);
  woken_ = std::move(woken);
  if (is_due_) WakeLocked();
}

void Watcher::Wake() {
  const std::lock_guard lock(watchers_.mutex_);
  WakeLocked();
}

void Watcher::WakeLocked() {
  is_due_ = !woken_;
  if (woken_) std::exchange(woken_, nullptr)();
}

}  // namespace tensift::store
