#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tensift::cli {

int ExitCode(const absl::Status& status);

// How a load test fails when it has run to its end.
absl::Status ThresholdMissed(std::string_view message);
absl::Status WrongResults(std::string_view message);

// The codes and their meanings, for --help.
std::string ExitCodeHelp();

}  // namespace tensift::cli
