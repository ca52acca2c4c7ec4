// The calls that `tensift ps` lists.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/rpc/call.h"

namespace tensift::rpc {

// Safe on any thread.
class Roster {
 public:
  // It numbers the call, from 1.
  void Add(std::shared_ptr<Call> call) {
    const std::lock_guard lock(mutex_);
    call->number = ++last_number_;
    calls_.emplace_hint(calls_.end(), last_number_, std::move(call));
  }

  void Remove(const Call& call) {
    const std::lock_guard lock(mutex_);
    calls_.erase(call.number);
  }

  // The oldest is first.
  std::vector<std::shared_ptr<Call>> After(uint64_t number) const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Call>> calls;
    for (auto at = calls_.upper_bound(number); at != calls_.end(); ++at)
      calls.push_back(at->second);
    return calls;
  }

  // Twelve digits that a slip of the finger, or another server, is unlikely to share.
  std::string IdOf(const Call& call) const {
    constexpr uint64_t kOdd = 0x9E3779B97F4B;
    return absl::StrCat(
        absl::Hex((offset_ + call.number) * kOdd % (uint64_t{1} << 48), absl::kZeroPad12));
  }

 private:
  const uint64_t offset_ = uint64_t{std::random_device()()} << 16;
  mutable std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Call>> calls_;  // Guarded by mutex_.
  uint64_t last_number_ = 0;                         // Guarded by mutex_.
};

}  // namespace tensift::rpc
