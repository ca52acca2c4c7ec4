#include "server/runtime/budget.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "core/base/units.h"

namespace tensift::runtime {
namespace {

constexpr int64_t kSmallBytes = 256 * kKiB;
// A request that has held its bytes through so many sweeps is not about to give them back.
constexpr int kLingeringSweeps = 2;
// For so many sweeps, the bytes of an evicted request are counted on.
constexpr int kLeavingSweeps = 20;
// How long the line may stand still before anyone is evicted.
constexpr std::chrono::seconds kStandstill(2);

}  // namespace

int64_t Budget::waiting() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(waiters_);
}

Clock::time_point Budget::last_moved() const {
  const std::lock_guard lock(mutex_);
  return waiters_.empty() ? Clock::now() : head_since_;
}

void Budget::Sweep(int64_t attainable, Clock::time_point now) {
  std::unique_lock lock(mutex_);
  attainable_ = attainable;
  ++sweeps_;
  Waiters ended;
  // What a waiter holds is not free before its own turn.
  for (const Waiter& waiter : waiters_) attainable -= waiter.stake->held_;
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    const auto waiter = next++;
    const bool can_be_served = waiter->bytes <= attainable;
    attainable += waiter->stake->held_;
    if (waiter->deadline > now && can_be_served) continue;
    waiter->outcome = WaitedInVain(waiter->bytes);
    ended.splice(ended.end(), waiters_, waiter);
  }
  const bool stands_still = !waiters_.empty() && now - head_since_ >= kStandstill;
  const Evict evict = stands_still ? ChooseEviction() : nullptr;
  Settle(std::move(lock), std::move(ended));
  if (!evict) return;
  evict(Error(Reason::kOverloaded,
              "the caller held more than its share of the memory while others waited; ",
              "send fewer requests at once", flag_.empty() ? "" : ", or raise ", flag_));
}

void Budget::Merge(const Party& from, const Party& to) {
  const std::lock_guard lock(mutex_);
  for (Stake* holder : holders_) {
    if (holder->party_ != from) continue;
    holder->party_ = to;
    if (!holder->is_counted()) continue;
    shares_.Add(from, -holder->held_);
    shares_.Add(to, holder->held_);
  }
  for (const Waiter& waiter : waiters_) {
    if (waiter.stake->party_ == from) waiter.stake->party_ = to;
  }
}

bool Budget::TryReserve(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes > free()) return false;
  used_ += bytes;
  return true;
}

void Budget::Charge(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  used_ += bytes;
}

void Budget::Release(int64_t bytes) {
  if (bytes == 0) return;
  std::unique_lock lock(mutex_);
  used_ -= bytes;
  Settle(std::move(lock));
}

absl::Status Budget::WaitedInVain(int64_t bytes) const {
  return Error(Reason::kOverloaded, "the request waited in vain for ", FormatBytes(bytes),
               " that others hold; see who with `tensift ps`, and try again later",
               flag_.empty() ? "" : ", or raise ", flag_);
}

// `bytes` may be negative.
void Budget::Credit(Stake& stake, int64_t bytes) {
  used_ += bytes;
  stake.held_ += bytes;
  if (stake.is_disowned_) return;
  if (stake.is_counted()) shares_.Add(stake.party_, bytes);
  if (stake.held_ > 0 && !stake.listed_) {
    stake.listed_ = holders_.insert(holders_.begin(), &stake);
  } else if (stake.held_ == 0 && stake.listed_) {
    holders_.erase(*std::exchange(stake.listed_, std::nullopt));
  }
}

bool Budget::Fits(const Stake& stake, int64_t bytes) const {
  if (bytes > free()) return false;
  if (bytes + used_ / held_per_free_ <= free()) return true;
  const int64_t of_connection = shares_.OfConnection(stake.party_) - stake.held_;
  const int64_t of_caller = shares_.OfCaller(stake.party_) - stake.held_;
  const bool is_first_and_small = of_connection == 0 && bytes <= kSmallBytes;
  const int64_t held = is_first_and_small ? 0 : std::max(of_connection, of_caller / 2);
  return bytes + held / held_per_free_ <= free();
}

void Budget::Serve(Waiters::iterator waiter, Waiters& ended) {
  Credit(*waiter->stake, waiter->bytes);
  ended.splice(ended.end(), waiters_, waiter);
}

// The other waiters of its caller go to the back, and those of its connection behind them.
void Budget::EndTurn(const Party& served) {
  Waiters of_caller;
  Waiters of_connection;
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    const auto other = next++;
    if (other->resumed || other->stake->party_.caller != served.caller) continue;
    Waiters& back = other->stake->party_ == served ? of_connection : of_caller;
    back.splice(back.end(), waiters_, other);
  }
  waiters_.splice(waiters_.end(), of_caller);
  waiters_.splice(waiters_.end(), of_connection);
}

void Budget::ServePassers(Waiters& ended) {
  const Waiter& head = waiters_.front();
  // What is left if the first in line and all that have passed it hold theirs at once.
  int64_t slack = attainable_ - head.bytes - head.stake->held_;
  // What it would lack even if those that have just passed it were done.
  int64_t lacking = head.bytes - free();
  for (const Stake* holder : holders_) {
    if (holder->passed_head_ != heads_) continue;
    slack -= holder->held_;
    if (sweeps_ - holder->passed_in_sweep_ < kLingeringSweeps) lacking -= holder->held_;
  }
  const auto may_pass = [&](const Waiter& waiter) {
    const bool is_modest =
        shares_.Lead(waiter.stake->party_, head.stake->party_) + waiter.bytes <= head.bytes;
    const bool is_small = waiter.bytes <= kSmallBytes;
    return ((waiter.bytes <= slack && (is_modest || is_small)) || (is_small && lacking > 0)) &&
           Fits(*waiter.stake, waiter.bytes);
  };
  while (true) {
    const auto passer = std::find_if(std::next(waiters_.begin()), waiters_.end(), may_pass);
    if (passer == waiters_.end()) return;
    slack -= passer->bytes;
    passer->stake->passed_head_ = heads_;
    passer->stake->passed_in_sweep_ = sweeps_;
    Serve(passer, ended);
  }
}

Budget::Evict Budget::ChooseEviction() {
  int64_t leaving = 0;
  for (Stake* holder : holders_) {
    if (!holder->evicted_in_sweep_) continue;
    if (sweeps_ - *holder->evicted_in_sweep_ < kLeavingSweeps) {
      leaving += holder->held_;
    } else {
      holder->evicted_in_sweep_.reset();
      shares_.Add(holder->party_, holder->held_);
    }
  }
  std::map<Party, int64_t> wants;  // The least that each is waiting for in vain.
  for (const Waiter& waiter : waiters_) {
    if (Fits(*waiter.stake, std::max<int64_t>(waiter.bytes - leaving, 0))) continue;
    int64_t& least = wants.try_emplace(waiter.stake->party_, waiter.bytes).first->second;
    least = std::min(least, waiter.bytes);
  }
  Stake* victim = nullptr;
  for (Stake* holder : holders_) {
    if (!holder->evict_) continue;
    if (victim && !shares_.HoldsMore(holder->party_, victim->party_)) continue;
    const auto is_owed = [&](const auto& want) {
      return shares_.CanSpare(holder->party_, holder->held_, want.first, want.second);
    };
    if (std::ranges::any_of(wants, is_owed)) victim = holder;
  }
  if (victim == nullptr) return nullptr;
  shares_.Add(victim->party_, -victim->held_);
  victim->evicted_in_sweep_ = sweeps_;
  evicted_until_sweep_ = sweeps_ + kLeavingSweeps;
  return std::exchange(victim->evict_, nullptr);
}

void Budget::Settle(std::unique_lock<std::mutex> lock, Waiters ended) {
  while (!waiters_.empty() && Fits(*waiters_.front().stake, waiters_.front().bytes)) {
    Serve(waiters_.begin(), ended);
    EndTurn(ended.back().stake->party_);
  }
  const Stake* const head = waiters_.empty() ? nullptr : waiters_.front().stake;
  if (const Stake* const before = std::exchange(head_, head); before != head) {
    ++heads_;
    if (before == nullptr || sweeps_ >= evicted_until_sweep_) head_since_ = Clock::now();
  }
  if (waiters_.size() > 1) ServePassers(ended);
  if (waiters_.size() > 1 && waiters_.back().deadline <= Clock::now()) {
    waiters_.back().outcome = WaitedInVain(waiters_.back().bytes);
    ended.splice(ended.end(), waiters_, std::prev(waiters_.end()));
  }
  lock.unlock();
  for (Waiter& waiter : ended) waiter.decided(std::move(waiter.outcome));
}

bool Budget::Stake::CanReserve(int64_t bytes) const {
  const std::lock_guard lock(budget_.mutex_);
  return budget_.Fits(*this, bytes);
}

bool Budget::Stake::Reserve(int64_t bytes, Clock::time_point deadline, Decided decided) {
  if (bytes == 0) return true;
  std::unique_lock lock(budget_.mutex_);
  if (budget_.waiters_.empty() && budget_.Fits(*this, bytes)) {
    budget_.Credit(*this, bytes);
    return true;
  }
  Wait(std::move(lock), budget_.waiters_.end(), {this, bytes, deadline, std::move(decided)});
  return false;
}

void Budget::Stake::Resume(int64_t bytes, int64_t spare, Clock::time_point deadline,
                           Decided decided) {
  std::unique_lock lock(budget_.mutex_);
  budget_.Credit(*this, -spare);
  const auto where = std::ranges::find(budget_.waiters_, false, &Waiter::resumed);
  Wait(std::move(lock), where, {this, bytes, deadline, std::move(decided), /*resumed=*/true});
}

void Budget::Stake::Withdraw() {
  std::unique_lock lock(budget_.mutex_);
  is_withdrawn_ = true;
  const auto waiter = std::ranges::find(budget_.waiters_, this, &Waiter::stake);
  if (waiter == budget_.waiters_.end()) return;
  waiter->outcome = CallerGone();
  Waiters ended;
  ended.splice(ended.end(), budget_.waiters_, waiter);
  budget_.Settle(std::move(lock), std::move(ended));
}

bool Budget::Stake::TryReserve(int64_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  if (bytes > budget_.free()) return false;
  budget_.Credit(*this, bytes);
  return true;
}

void Budget::Stake::Release(int64_t bytes) {
  if (bytes == 0) return;
  std::unique_lock lock(budget_.mutex_);
  budget_.Credit(*this, -bytes);
  budget_.Settle(std::move(lock));
}

void Budget::Stake::Disown() {
  std::unique_lock lock(budget_.mutex_);
  if (is_counted() && listed_) budget_.shares_.Add(party_, -held_);
  is_disowned_ = true;
  const Evict evict = std::exchange(evict_, nullptr);
  if (!listed_) return;
  budget_.holders_.erase(*std::exchange(listed_, std::nullopt));
  budget_.Settle(std::move(lock));
}

void Budget::Stake::Wait(std::unique_lock<std::mutex> lock, Waiters::iterator where,
                         Waiter waiter) {
  Waiters ended;
  if (is_withdrawn_) {
    waiter.outcome = CallerGone();
    ended.push_back(std::move(waiter));
  } else {
    budget_.waiters_.insert(where, std::move(waiter));
  }
  budget_.Settle(std::move(lock), std::move(ended));
}

}  // namespace tensift::runtime
