// Follows a text's statements in order, with its variables and the resident tensors as they would
// then be, and adds to a program the steps that have the same effect.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/language/syntax.h"
#include "core/program/program.h"
#include "core/program/server_info.h"

namespace tensift::language {

// `statements` were read from `source`. The inputs and steps of `program` are variables too.
absl::StatusOr<Program> Interpret(absl::Span<const Statement> statements, std::string_view source,
                                  const ProgramText& text, Program program, const Limits& limits);

}  // namespace tensift::language
