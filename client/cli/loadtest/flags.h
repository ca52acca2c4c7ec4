#pragma once

#include <vector>

#include "client/cli/arguments.h"

namespace tensift::cli {

// The options of `tensift loadtest`, in the order of its help.
std::vector<const Option*> LoadtestOptions();

// What the group after --beside shares with the first, unless it says otherwise.
Arguments InheritFromGroup(const Arguments& first);

}  // namespace tensift::cli
