#pragma once

#include <functional>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/loadtest/data.h"
#include "client/cli/loadtest/plan.h"
#include "client/cli/loadtest/report/report.h"

namespace tensift::loadtest {

// Hears what the test is doing, such as "warming up", and the rest as an Observer does.
using Display = std::function<void(std::string_view activity, double done, const Figures& so_far)>;

// A whole test: connects, prepares, warms up, measures, and leaves the servers as they were. An
// error means that it could not begin. Failed requests, and Ctrl-C after that, are in the report.
absl::StatusOr<Report> RunTest(const Settings& settings, const Phase& phase, const Data& data,
                               const ClientOptions& client, const Display& display);

}  // namespace tensift::loadtest
