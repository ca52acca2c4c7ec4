#include "server/store/locks.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <utility>
#include <vector>

#include "core/base/error.h"

namespace tensift::store {
namespace {

// How often a blocked thread asks whether it is still wanted.
constexpr std::chrono::milliseconds kAskingTime(10);

// A long query may pass a waiting update, if the work that the update waits for anyway is this many
// times the query's own.
constexpr double kPassingRatio = 8;

}  // namespace

bool Claim::Request(Purpose purpose, double work, Woken woken) {
  if (names_.empty()) return true;
  std::unique_lock lock(locks_.mutex_);
  purpose_ = purpose;
  work_ = work;
  state_ = State::kQueued;
  for (const auto& [key, access] : names_) locks_.queues_[key].push_back(this);
  return Await(std::move(lock), std::move(woken));
}

bool Claim::Outlast(Woken woken) {
  if (names_.empty()) return true;
  std::unique_lock lock(locks_.mutex_);
  state_ = State::kOutlasting;
  return Await(std::move(lock), std::move(woken));
}

bool Claim::Exclude(Woken woken) {
  if (names_.empty()) return true;
  std::unique_lock lock(locks_.mutex_);
  state_ = State::kExcluding;
  return Await(std::move(lock), std::move(woken));
}

absl::Status Claim::RequestAndWait(const std::function<absl::Status()>& still_wanted) {
  std::promise<void> promise;
  const std::future<void> turn = promise.get_future();
  if (Request(Purpose::kUpdate, /*work=*/0,
              [promise = std::move(promise)]() mutable { promise.set_value(); })) {
    return absl::OkStatus();
  }
  while (turn.wait_for(kAskingTime) == std::future_status::timeout) {
    if (absl::Status wanted = still_wanted(); !wanted.ok()) {
      Cancel();
      return wanted;
    }
  }
  return absl::OkStatus();
}

void Claim::ExcludeAndWait() {
  std::promise<void> promise;
  const std::future<void> turn = promise.get_future();
  if (!Exclude([promise = std::move(promise)]() mutable { promise.set_value(); })) turn.wait();
}

bool Claim::TryExclusive() {
  const std::lock_guard lock(locks_.mutex_);
  for (const auto& [key, access] : names_) {
    if (locks_.queues_.contains(key)) return false;
  }
  purpose_ = Purpose::kUpdate;
  state_ = State::kExcluding;
  for (const auto& [key, access] : names_) locks_.queues_[key].push_back(this);
  return true;
}

void Claim::AdmitQueries() {
  std::unique_lock lock(locks_.mutex_);
  state_ = State::kOnDisk;
  Settle(std::move(lock));
}

void Claim::Release() {
  if (names_.empty()) return;
  std::unique_lock lock(locks_.mutex_);
  if (std::exchange(state_, State::kOut) != State::kOut) Settle(std::move(lock));
}

void Claim::Cancel() {
  if (names_.empty()) return;
  std::unique_lock lock(locks_.mutex_);
  cancelled_ = true;
  if (!woken_) return;
  Woken woken = std::exchange(woken_, nullptr);
  state_ = State::kOut;
  Settle(std::move(lock));
  woken();
}

bool Claim::Await(std::unique_lock<std::mutex> lock, Woken woken) {
  if (Advance()) return true;
  woken_ = std::move(woken);
  if (cancelled_) {
    lock.unlock();
    Cancel();
  }
  return false;
}

void Claim::Settle(std::unique_lock<std::mutex> lock) {
  if (state_ == State::kOut) {
    for (const auto& [key, access] : names_) locks_.queues_.at(key).remove(this);
  }
  const bool is_short = purpose_ == Purpose::kShortQuery;  // Only a commit waits for one of those.
  std::vector<Woken> turns;
  for (const auto& [key, access] : names_) {
    const auto queue = locks_.queues_.find(key);
    for (Claim* claim : queue->second) {
      if (!claim->woken_ || (is_short && claim->state_ != State::kExcluding)) continue;
      if (claim->Advance()) turns.push_back(std::exchange(claim->woken_, nullptr));
    }
    if (queue->second.empty()) locks_.queues_.erase(queue);
  }
  lock.unlock();
  for (Woken& woken : turns) woken();
}

// Grants what the claim waits for, if it can have that now.
bool Claim::Advance() {
  if (state_ == State::kQueued) {
    if (!HasTurn()) return false;
    state_ = State::kGranted;
    return true;
  }
  return !LargestAwaited(state_ == State::kOutlasting ? Purpose::kLongQuery : Purpose::kShortQuery);
}

bool Claim::HasTurn() const {
  for (const auto& [key, access] : names_) {
    for (const Claim* earlier : locks_.queues_.at(key)) {
      if (earlier == this) break;
      if (earlier->purpose_ != Purpose::kUpdate) continue;
      if (access == Access::kRead && earlier->names_.at(key) == Access::kRead) continue;
      if (purpose_ == Purpose::kUpdate || earlier->KeepsOut(*this)) return false;
      break;  // Any later writer of this name waits for that one.
    }
  }
  return true;
}

// Whether this update holds up a later query of a name that it writes.
bool Claim::KeepsOut(const Claim& query) const {
  if (state_ == State::kExcluding) return true;
  if (state_ == State::kQueued || state_ == State::kOnDisk) return false;
  return query.purpose_ == Purpose::kLongQuery && kPassingRatio * query.work_ >= WorkAhead();
}

// The largest work that must end before this update can commit. It is zero once the long queries
// have been outlasted, so that no other gets in.
double Claim::WorkAhead() const {
  const double own = state_ == State::kOutlasting ? 0 : work_;
  return std::max(own, LargestAwaited(Purpose::kLongQuery).value_or(0));
}

// The work of the largest such query of a name that this update writes, if any is running or came
// before it.
std::optional<double> Claim::LargestAwaited(Purpose kind_of_query) const {
  std::optional<double> largest;
  for (const auto& [key, access] : names_) {
    if (access == Access::kRead) continue;
    bool is_earlier = true;
    for (const Claim* other : locks_.queues_.at(key)) {
      is_earlier &= other != this;
      if (other->purpose_ == kind_of_query && (is_earlier || other->state_ == State::kGranted)) {
        largest = std::max(largest.value_or(0), other->work_);
      }
    }
  }
  return largest;
}

}  // namespace tensift::store
