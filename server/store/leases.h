// The table of kept values: tensors that stay for one caller, under a random id, until it releases
// them or stops renewing their leases. They never change, so reading one needs no claim.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "core/program/kept.h"
#include "server/ops/plan.h"
#include "server/store/store.h"

namespace tensift::store {

// The values that a program's `recall` steps read, by id. They outlast a release.
using Recalled = std::map<std::string, Store::Held, std::less<>>;

// Safe on any thread. Renew and Release pass over an id that the namespace lacks.
class Leases {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Leases(Clock::duration term) : term_(term) {}

  Kept Add(const std::string& name_space, Store::Held value);
  void Renew(const std::string& name_space, const std::string& id);
  void Release(const std::string& name_space, const std::string& id);
  void ReleaseLapsed(Clock::time_point now);

  int64_t CountIn(const std::string& name_space) const;

  // Refuses a program that recalls a value which is gone.
  absl::StatusOr<Recalled> Recall(const ops::Plan& plan) const;

 private:
  struct Lease {
    Store::Held value;
    Clock::time_point end;
  };
  using Table = std::map<Key, Lease>;

  const Clock::duration term_;
  mutable std::mutex mutex_;
  Table leases_;  // Guarded by mutex_. A value is freed outside it, since that wakes requests.
};

}  // namespace tensift::store
