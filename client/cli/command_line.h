#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cli/arguments.h"

namespace tensift::cli {

struct Invocation {
  const Command* command = nullptr;
  Arguments arguments;
};

// `words` follow the program's name. A string is the help or the version, which was asked for.
absl::StatusOr<std::variant<Invocation, std::string>> ParseCommandLine(
    std::vector<std::string> words, absl::Span<const Command> commands);

}  // namespace tensift::cli
