#include "server/store/disk/syncer.h"

#include <algorithm>
#include <future>

namespace tensift::store {

Syncer::Syncer(Ticket durable, Witness witness, std::function<absl::Status()> sync,
               std::function<void()> between)
    : witness_(std::move(witness)),
      sync_(std::move(sync)),
      between_(std::move(between)),
      written_(durable),
      durable_(durable),
      thread_([this] { Serve(); }) {}

Syncer::~Syncer() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  work_.notify_one();
}

void Syncer::Written(Ticket ticket, const std::vector<Key>& keys) {
  {
    const std::lock_guard lock(mutex_);
    written_ = ticket;
    for (const Key& key : keys) {
      unsynced_[key] = ticket;
      unwitnessed_.emplace_back(key, ticket);
    }
  }
  work_.notify_one();
}

void Syncer::Follow(const Key& key, Ticket ticket) {
  const std::lock_guard lock(mutex_);
  if (ticket > durable_) unsynced_[key] = std::max(unsynced_[key], ticket);
}

Ticket Syncer::TicketOf(const Key& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = unsynced_.find(key);
  return found == unsynced_.end() ? 0 : found->second;
}

Ticket Syncer::TicketOfPrefix(const Key& prefix) const {
  const std::lock_guard lock(mutex_);
  Ticket latest = 0;
  for (auto at = unsynced_.lower_bound(prefix); at != unsynced_.end(); ++at) {
    const auto& [key, ticket] = *at;
    if (!key.HasPrefix(prefix)) break;
    latest = std::max(latest, ticket);
  }
  return latest;
}

Ticket Syncer::last() const {
  const std::lock_guard lock(mutex_);
  return written_;
}

void Syncer::WhenDurable(Ticket ticket, Then then) {
  std::unique_lock lock(mutex_);
  if (ticket > durable_ && fault_.ok()) {
    waiting_.emplace(ticket, std::move(then));
    return;
  }
  absl::Status status = ticket > durable_ ? fault_ : absl::OkStatus();
  lock.unlock();
  then(std::move(status));
}

absl::Status Syncer::Wait(Ticket ticket) {
  std::promise<absl::Status> promise;
  std::future<absl::Status> outcome = promise.get_future();
  WhenDurable(ticket, [promise = std::move(promise)](absl::Status status) mutable {
    promise.set_value(std::move(status));
  });
  return outcome.get();
}

absl::Status Syncer::fault() const {
  const std::lock_guard lock(mutex_);
  return fault_;
}

void Syncer::Serve() {
  std::unique_lock lock(mutex_);
  while (fault_.ok()) {
    work_.wait(lock, [this] { return written_ > durable_ || stopping_; });
    if (written_ == durable_) return;
    SyncOnce(lock);
  }
}

void Syncer::SyncOnce(std::unique_lock<std::mutex>& lock) {
  const Ticket target = written_;
  const std::vector<std::pair<Key, Ticket>> changed = std::exchange(unwitnessed_, {});
  lock.unlock();
  const absl::Status synced = sync_();
  for (const auto& [key, ticket] : changed) {
    if (synced.ok()) witness_.Note(key, ticket);
  }

  lock.lock();
  fault_ = synced;
  if (synced.ok()) durable_ = target;
  std::erase_if(unsynced_, [this](const auto& entry) { return entry.second <= durable_; });
  std::vector<Then> due;
  while (!waiting_.empty() && (!synced.ok() || waiting_.begin()->first <= target)) {
    due.push_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
  }
  lock.unlock();

  for (Then& then : due) std::exchange(then, nullptr)(synced);
  if (synced.ok()) between_();
  lock.lock();
}

}  // namespace tensift::store
