// Runs a program's own lowering on shapes alone, before any element has arrived. That finds most
// mistakes early and says what the program will cost, with no second copy of any rule.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/program/program.h"

namespace tensift::ops {

// A rehearsal is certain until a step needs a number that depends on the elements, such as a mask's
// count. From there it follows the guess that needs the most memory.
struct Forecast {
  // The most memory held at once, inputs included: while certain, and in all.
  int64_t least_bytes = 0;
  int64_t worst_bytes = 0;

  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  // About how many bytes the kernels touch.
  double work_bytes = 0;
  // False if a guess led to an error, so that the figures leave out the later steps.
  bool complete = true;

  // What is certain to be stored, by resident name, without elements.
  TensorMap stored;
  // The outputs, if the program wants only shapes and those are certain. It need not run.
  std::optional<TensorMap> answer;
};

// The memory that a buffer of a given size really takes.
using Footprint = int64_t (*)(int64_t bytes);

// Refuses a program that is certain to fail. `residents` has the dtype and shape of each tensor
// that it loads, by name, and `kept` the same for each value that it recalls, by id.
absl::StatusOr<Forecast> Rehearse(const Program& program, const TensorMap& residents,
                                  Footprint footprint, const TensorMap& kept = {});

}  // namespace tensift::ops
