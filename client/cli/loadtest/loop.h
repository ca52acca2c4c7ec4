// The closed and the open loop. They differ only in when a request is due, which Schedule says.
#pragma once

#include <functional>
#include <stop_token>

#include "absl/status/statusor.h"
#include "client/cli/loadtest/fleet.h"
#include "client/cli/loadtest/measurement.h"

namespace tensift::loadtest {

// What every phase of a test shares.
struct Rig {
  const Settings& settings;
  const Workload& workload;
  const Fleet& fleet;
  Allocator& replies;
  // Ends a phase early. Requests that are due by then have two seconds more.
  std::stop_token interrupt;
};

// Hears how far a phase has come, from 0 to 1, and its totals so far.
using Observer = std::function<void(double done, const Figures& so_far)>;

// Runs a thread for each caller. The calling thread keeps the statistics, and tells `observer`, if
// there is one, ten times a second.
absl::StatusOr<Measurement> RunPhase(const Rig& rig, const Phase& phase, const Observer& observer);

}  // namespace tensift::loadtest
