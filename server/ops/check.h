#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "core/program/program.h"

namespace tensift::ops {

// Checks that each value of a program is defined once, and before its use.
absl::Status CheckNames(const Program& program);

// The same error with the step that it arose in, such as "step 2 (getitem): ", before its message.
absl::Status InStep(const Program& program, const Step& step, const absl::Status& status);

}  // namespace tensift::ops
