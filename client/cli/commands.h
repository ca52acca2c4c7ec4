// The commands, each group in the order in which --help lists it.
#pragma once

#include <vector>

#include "client/cli/arguments.h"

namespace tensift::cli {

Command EvalCommand();

// One for each operation of the protocol.
std::vector<Command> OperationCommands();

// Those about resident tensors, and the server itself.
std::vector<Command> ServerCommands();

// Those about other requests.
std::vector<Command> RequestCommands();

Command LoadtestCommand();

}  // namespace tensift::cli
