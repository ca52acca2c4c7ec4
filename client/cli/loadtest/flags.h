#pragma once

#include <vector>

#include "client/cli/arguments.h"

namespace tensift::cli {

// The options of `tensift loadtest`, in the order of its help.
std::vector<const Option*> LoadtestOptions();

}  // namespace tensift::cli
