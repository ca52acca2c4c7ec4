#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/loadtest/data.h"
#include "client/cli/loadtest/plan.h"
#include "client/cli/loadtest/report/report.h"

namespace tensift::loadtest {

// Hears what the test is doing, such as "warming up", and the rest as an Observer does.
using Display = std::function<void(std::string_view activity, double done, const Figures& so_far)>;

// Callers that send the same requests, over connections of their own.
struct Group {
  Settings settings;
  Phase phase;
  Data data;
  ClientOptions client;
};

// A whole test: connects, prepares, warms up, measures, and leaves the servers as they were. The
// groups begin each phase together, and each gets a report. An error means that the test could not
// begin. Failed requests, and Ctrl-C after that, are in the reports.
absl::StatusOr<std::vector<Report>> RunTest(std::span<const Group> groups, const Display& display);

}  // namespace tensift::loadtest
