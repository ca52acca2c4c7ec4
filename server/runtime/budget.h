// Bytes that are reserved before they are allocated, and shared fairly.
//
// - Waiting callers take turns, and within each caller its connections do.
// - A request that fits passes the first in line if there is room for both, and its party would
//   then hold no more than the first's. A small one also passes while the first is held up by
//   others anyway.
// - A party that holds much must leave a little free, so the next one need not wait at all.
// - If the line stands still, a party with more than its share loses its newest request.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "server/runtime/errand.h"
#include "server/runtime/party.h"

namespace tensift::runtime {

// Safe on any thread.
class Budget {
 public:
  // Runs on whichever thread decides, which may be inside gRPC, so it must do next to nothing.
  using Decided = absl::AnyInvocable<void(absl::Status)>;
  // Ends a request with that status, unless it is too late for that.
  using Evict = std::function<void(const absl::Status&)>;

  class Stake;

  // `flag` is the setting that a refusal names, if one would help. A connection must leave one byte
  // free for each `held_per_free` that it holds already, and a caller half of that.
  Budget(std::string flag, int64_t limit, int64_t held_per_free = 64)
      : flag_(std::move(flag)), limit_(limit), held_per_free_(held_per_free), attainable_(limit) {}

  const std::string& flag() const { return flag_; }
  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }
  int64_t waiting() const;
  // When the line last moved by itself. That is now, if it is empty.
  Clock::time_point last_moved() const;

  // Call it ten times a second. It ends the waits that have run out of patience, and those for more
  // than the `attainable` bytes that will ever be free. It evicts if the line has stood still.
  void Sweep(int64_t attainable, Clock::time_point now = Clock::now());

  // What one party holds and waits for becomes another's.
  void Merge(const Party& from, const Party& to);

  // For bytes that are no party's. Charge may pass the limit.
  bool TryReserve(int64_t bytes);
  void Charge(int64_t bytes);
  void Release(int64_t bytes);

 private:
  struct Waiter {
    Stake* stake;
    int64_t bytes;
    Clock::time_point deadline;
    Decided decided;
    bool resumed = false;
    absl::Status outcome;
  };
  using Waiters = std::list<Waiter>;

  // These need mutex_.
  absl::Status WaitedInVain(int64_t bytes) const;
  int64_t free() const { return limit_ - used_; }
  void Credit(Stake& stake, int64_t bytes);
  bool Fits(const Stake& stake, int64_t bytes) const;
  void Serve(Waiters::iterator waiter, Waiters& ended);
  void EndTurn(const Party& served);
  void ServePassers(Waiters& ended);
  Evict ChooseEviction();
  // Grants what it now can, and turns away a newcomer with no patience. Then it unlocks, and tells
  // those and the `ended` waiters.
  void Settle(std::unique_lock<std::mutex> lock, Waiters ended = {});

  const std::string flag_;
  const int64_t limit_;
  const int64_t held_per_free_;
  mutable std::mutex mutex_;
  std::atomic<int64_t> used_ = 0;  // Changed only under mutex_.

  // Guarded by mutex_.
  int64_t attainable_;
  Waiters waiters_;
  std::list<Stake*> holders_;  // The newest is first.
  Shares shares_;
  const Stake* head_ = nullptr;  // The first in line, and since when.
  Clock::time_point head_since_;
  int64_t heads_ = 0;  // How many have been first in line.
  int64_t sweeps_ = 0;
  // Until this sweep, the line is taken to move because of the last eviction, and not by itself.
  int64_t evicted_until_sweep_ = 0;
};

// One request's part of a budget. It waits for one thing at a time, and not when it is destroyed.
class Budget::Stake {
 public:
  explicit Stake(Budget& budget, Party party = {}, Evict evict = nullptr)
      : budget_(budget), party_(party), evict_(std::move(evict)) {}
  Stake(const Stake&) = delete;
  Stake& operator=(const Stake&) = delete;
  ~Stake() { Release(held_); }

  int64_t held() const { return held_; }

  // Whether there is room for them, though others may be in line for it.
  bool CanReserve(int64_t bytes) const;
  // Returns true if the bytes are reserved now. Otherwise `decided` learns, perhaps at once,
  // whether it got them, was withdrawn, or was still waiting at the deadline.
  bool Reserve(int64_t bytes, Clock::time_point deadline, Decided decided);
  // For one that has had its turn and found it too little. It gives back `spare` bytes, and waits
  // ahead of those that have had no turn. Sweep ends the wait if it needs what other waiters hold.
  void Resume(int64_t bytes, int64_t spare, Clock::time_point deadline, Decided decided);
  // Ends its wait, now or whenever it begins one, with kCancelled.
  void Withdraw();

  // For one that has had its turn: goes before any waiter, and never waits.
  bool TryReserve(int64_t bytes);
  void Release(int64_t bytes);

  // From now on, what it holds no longer counts against its party.
  void Disown();

 private:
  friend class Budget;

  bool is_counted() const { return !is_disowned_ && !evicted_in_sweep_; }
  void Wait(std::unique_lock<std::mutex> lock, Waiters::iterator where, Waiter waiter);

  Budget& budget_;
  std::atomic<int64_t> held_ = 0;  // Changed only under the budget's mutex.

  // Guarded by the budget's mutex.
  Party party_;
  Evict evict_;
  std::optional<int64_t> evicted_in_sweep_;
  std::optional<std::list<Stake*>::iterator> listed_;  // Among the holders.
  // The budget's heads_ and sweeps_, when it last passed the first in line.
  int64_t passed_head_ = -1;
  int64_t passed_in_sweep_ = 0;
  bool is_disowned_ = false;
  bool is_withdrawn_ = false;
};

}  // namespace tensift::runtime
