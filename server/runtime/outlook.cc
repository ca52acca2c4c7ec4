#include "server/runtime/outlook.h"

#include <utility>

#include "core/base/error.h"
#include "server/runtime/pool.h"

namespace tensift::runtime {

absl::StatusOr<Outlook> Outlook::Of(const ops::Plan& plan, ops::Holdings holdings) {
  ASSIGN_OR_RETURN(ops::Forecast forecast, ops::Rehearse(plan, holdings, Footprint));
  return Outlook{std::move(holdings), std::move(forecast)};
}

ops::Holdings HoldingsOf(const store::Entries& residents, const store::Recalled& recalled,
                         const Device* device) {
  const auto describe = [device](const store::Entry& entry) {
    return ops::Stored{entry.tensor.dtype,
                       entry.tensor.shape,
                       entry.tensor.bit_packed,
                       entry.shared,
                       device != nullptr && entry.place != device,
                       entry.capacity};
  };
  ops::Holdings holdings;
  for (const auto& [name, entry] : residents) holdings.residents.emplace(name, describe(entry));
  for (const auto& [id, entry] : recalled) holdings.kept.emplace(id, describe(*entry));
  return holdings;
}

absl::Status WithWayOut(const absl::Status& status, const ops::Plan& plan,
                        const ops::Holdings& holdings) {
  if (status.ok() || ReasonOf(status) != Reason::kMemoryLimit) return status;
  for (const auto& [name, stored] : holdings.residents) {
    if (!plan.residents().at(name)) continue;
    if (stored.shared) {
      return Error(Reason::kOverloaded, status.message(),
                   "; a write must copy a tensor that has a second name or a kept copy");
    }
    if (plan.Replaces(name)) {
      return Error(Reason::kMemoryLimit, status.message(),
                   "; replacing a tensor takes room for both, so delete ", Quoted(name), " first");
    }
  }
  return status;
}

}  // namespace tensift::runtime
