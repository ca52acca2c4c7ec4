// Programs as text, so that a test can say what it expects in one line.
#pragma once

#include <string>

#include "core/program/expression.h"
#include "core/program/program_builder.h"

namespace tensift {

// The inputs and then the steps, or the mistake. A step shows the fields that are set, in order:
//
//   x=int64 (3,); compare(5, x, 0); getitem(x, [compare, ::-1])
std::string Spell(const absl::StatusOr<Program>& program);
std::string Spell(const ProgramBuilder& builder);

// For the program whose output is `value`.
std::string Spell(const Expr& value);

}  // namespace tensift
