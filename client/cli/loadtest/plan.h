// The checks of settings against each other, and the defaults that depend on other settings.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/loadtest/settings.h"

namespace tensift::loadtest {

// One stretch of steady load. It ends with `duration` or with `requests`, whichever is first.
struct Phase {
  int64_t callers = 1;
  std::optional<double> rate;  // Requests a second. Without one the loop is closed.
  Arrivals arrivals = Arrivals::kConstant;
  Nanos duration = kMaxDuration;
  int64_t requests = kMaxRequests;
};

// The measured phase. A sweep repeats it at several rates.
absl::StatusOr<Phase> PlanPhase(const Settings& settings);

// Refuses to go on if `what` would take more than SpareMemory.
absl::Status CheckFitsHere(std::string_view what, double bytes);

}  // namespace tensift::loadtest
