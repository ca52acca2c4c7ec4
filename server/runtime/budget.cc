#include "server/runtime/budget.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"

namespace tensift::runtime {
namespace {

constexpr int64_t kSmallBytes = 256 * kKiB;
constexpr std::chrono::seconds kPassingTime(1);

}  // namespace

absl::Status CallerGone() { return Error(Reason::kCancelled, "the caller has gone away"); }

int64_t Budget::waiting() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(waiters_);
}

bool Budget::Reserve(const void* caller, int64_t bytes, Clock::duration patience, Decided decided) {
  const std::lock_guard lock(mutex_);
  // Small callers pass the queue, until its head has stood there so long that they may be the
  // cause. They always pass a resumed head, which may be waiting for a slow reader's reply.
  const bool has_turn = waiters_.empty() || bytes == 0 ||
                        (bytes <= kSmallBytes &&
                         (waiters_.front().resumed || Clock::now() - head_since_ < kPassingTime));
  if (has_turn && bytes <= limit_ - used_) {
    used_ += bytes;
    return true;
  }
  if (waiters_.empty()) head_since_ = Clock::now();
  waiters_.push_back({caller, bytes, Clock::now() + patience, std::move(decided)});
  return false;
}

void Budget::Resume(const void* caller, int64_t bytes, int64_t held, int64_t spare,
                    Clock::time_point deadline, Decided decided) {
  std::unique_lock lock(mutex_);
  if (waiters_.empty()) head_since_ = Clock::now();
  waiters_.insert(std::ranges::find(waiters_, false, &Waiter::resumed),
                  {caller, bytes, deadline, std::move(decided), {}, /*resumed=*/true, held});
  used_ -= spare;
  Settle(std::move(lock), {});
}

void Budget::Withdraw(const void* caller, const absl::Status& why) {
  std::unique_lock lock(mutex_);
  const auto waiter = std::ranges::find(waiters_, caller, &Waiter::caller);
  if (waiter == waiters_.end()) return;
  waiter->outcome = why;
  std::list<Waiter> ended;
  ended.splice(ended.end(), waiters_, waiter);
  Settle(std::move(lock), std::move(ended));
}

void Budget::Sweep(int64_t attainable) {
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::list<Waiter> ended;
  // What a waiter holds is not free before its own turn.
  for (const Waiter& waiter : waiters_) attainable -= waiter.held;
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    const auto waiter = next++;
    const bool can_be_served = waiter->bytes <= attainable;
    attainable += waiter->held;
    if (waiter->deadline > now && can_be_served) continue;
    waiter->outcome =
        Error(Reason::kOverloaded,
              "the request waited in vain for memory that others hold; try again later");
    ended.splice(ended.end(), waiters_, waiter);
  }
  Settle(std::move(lock), std::move(ended));
}

bool Budget::TryReserve(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes > limit_ - used_) return false;
  used_ += bytes;
  return true;
}

void Budget::Release(int64_t bytes) {
  if (bytes == 0) return;
  std::unique_lock lock(mutex_);
  used_ -= bytes;
  Settle(std::move(lock), {});
}

void Budget::Settle(std::unique_lock<std::mutex> lock, std::list<Waiter> ended) {
  while (!waiters_.empty() && waiters_.front().bytes <= limit_ - used_) {
    used_ += waiters_.front().bytes;
    ended.splice(ended.end(), waiters_, waiters_.begin());
    head_since_ = Clock::now();
  }
  lock.unlock();
  for (Waiter& waiter : ended) waiter.decided(std::move(waiter.outcome));
}

}  // namespace tensift::runtime
