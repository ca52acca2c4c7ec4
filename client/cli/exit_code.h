#pragma once

#include <string>

#include "absl/status/status.h"

namespace tensift::cli {

int ExitCode(const absl::Status& status);

// The codes and their meanings, for --help.
std::string ExitCodeHelp();

}  // namespace tensift::cli
