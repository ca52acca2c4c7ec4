// Runs a program's own lowering on shapes alone, before any element has arrived. That finds most
// mistakes early and says what the program will cost, with no second copy of any rule.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/ops/plan.h"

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
  // True if it made no guess, so that the run will do just the same.
  bool certain = true;
  // False if the figures may be far too low: a guess led to an error, so that they leave out the
  // later steps, or an assignment's place or a shape with no bound had to be guessed.
  bool complete = true;
  // True if no guess went into a shape.
  bool knows_shapes = false;

  // What is certain to be stored, by resident name, without elements.
  TensorMap stored;
  // The outputs, if the program wants no more of them than a rehearsal tells. It need not run.
  std::optional<TensorMap> answer;
};

// The memory that a buffer of a given size really takes.
using Footprint = int64_t (*)(int64_t bytes);

// What a rehearsal knows of a resident tensor or a kept value.
struct Stored {
  friend bool operator==(const Stored&, const Stored&) = default;

  DType dtype;
  Shape shape;
  bool bit_packed = false;
  bool shared = false;     // With another name, or a kept value.
  bool elsewhere = false;  // On another device than the request's.
  int64_t capacity = 0;    // As in Appendable.
};

struct Holdings {
  friend bool operator==(const Holdings&, const Holdings&) = default;

  std::map<std::string, Stored, std::less<>> residents;  // By name.
  std::map<std::string, Stored, std::less<>> kept;       // By id.
};

// Refuses a program that is certain to fail. `holdings` has all that it loads or recalls.
absl::StatusOr<Forecast> Rehearse(const Plan& plan, const Holdings& holdings, Footprint footprint);

}  // namespace tensift::ops
