#include "server/store/locks.h"

#include <future>
#include <utility>
#include <vector>

namespace tensift::store {

Claim::~Claim() {
  std::vector<absl::AnyInvocable<void()>> grants;
  {
    const std::lock_guard lock(locks_.mutex_);
    for (const auto& [key, access] : names_) locks_.queues_[key].remove(this);
    for (const auto& [key, access] : names_) {
      const auto queue = locks_.queues_.find(key);
      for (Claim* claim : queue->second) {
        if (claim->granted_ && claim->HasTurn()) {
          grants.push_back(std::exchange(claim->granted_, nullptr));
        }
        if (claim->names_.at(key) == Access::kWrite) break;
      }
      if (queue->second.empty()) locks_.queues_.erase(queue);
    }
  }
  for (auto& granted : grants) granted();
}

bool Claim::Request(absl::AnyInvocable<void()> granted) {
  const std::lock_guard lock(locks_.mutex_);
  for (const auto& [key, access] : names_) locks_.queues_[key].push_back(this);
  if (HasTurn()) return true;
  granted_ = std::move(granted);
  return false;
}

void Claim::RequestAndWait() {
  std::promise<void> promise;
  const std::future<void> turn = promise.get_future();
  if (!Request([promise = std::move(promise)]() mutable { promise.set_value(); })) turn.wait();
}

bool Claim::HasTurn() const {
  for (const auto& [key, access] : names_) {
    for (const Claim* earlier : locks_.queues_.at(key)) {
      if (earlier == this) break;
      if (access == Access::kWrite || earlier->names_.at(key) == Access::kWrite) return false;
    }
  }
  return true;
}

}  // namespace tensift::store
