#include "server/store/leases.h"

#include <utility>

#include "core/base/error.h"
#include "core/base/secret.h"

namespace tensift::store {

// The id is random, so that one from before a restart, or from another server, names nothing.
Kept Leases::Add(const std::string& name_space, Store::Held value) {
  Kept kept{NewSecret(), std::chrono::floor<std::chrono::milliseconds>(term_)};
  const std::lock_guard lock(mutex_);
  leases_[{name_space, kept.id}] = {std::move(value), Clock::now() + term_};
  return kept;
}

void Leases::Renew(const std::string& name_space, const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = leases_.find({name_space, id});
  if (found != leases_.end()) found->second.end = Clock::now() + term_;
}

void Leases::Release(const std::string& name_space, const std::string& id) {
  Table::node_type released;
  const std::lock_guard lock(mutex_);
  released = leases_.extract({name_space, id});
}

void Leases::ReleaseLapsed(Clock::time_point now) {
  Table lapsed;
  const std::lock_guard lock(mutex_);
  for (auto next = leases_.begin(); next != leases_.end();) {
    const auto lease = next++;
    if (lease->second.end <= now) lapsed.insert(leases_.extract(lease));
  }
}

int64_t Leases::CountIn(const std::string& name_space) const {
  const std::lock_guard lock(mutex_);
  // Ids are hexadecimal.
  return std::distance(leases_.lower_bound({name_space, ""}),
                       leases_.lower_bound({name_space, "g"}));
}

absl::StatusOr<Recalled> Leases::Recall(const ops::Plan& plan) const {
  Recalled recalled;
  for (const ops::PlannedStep& step : plan.steps()) {
    const auto* recall = std::get_if<op::Recall>(step.operation);
    if (recall == nullptr) continue;
    const std::lock_guard lock(mutex_);
    const auto found = leases_.find({plan.program().name_space, recall->id});
    if (found == leases_.end()) {
      return step.Blame(Error(Reason::kValueLost, "the kept value is gone: it was released, its ",
                              "lease lapsed, or the server restarted"));
    }
    recalled[recall->id] = found->second.value;
  }
  return recalled;
}

}  // namespace tensift::store
