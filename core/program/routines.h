// NumPy's routines that are not elementwise functions of numbers, with their parameters. The table
// is routines.txt, which the Python client reads too.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/program/operations.h"

namespace tensift {

struct Parameter {
  std::string_view name;
  bool is_required = false;
  bool takes_sequence = false;
  bool must_be_none = false;
  bool is_positional = true;
};

struct RoutineRow {
  // `line` is spelled as in routines.txt, and must outlive the row.
  static RoutineRow Read(std::string_view line);

  // The parameter for an argument: that of its keyword, or else the one at its position.
  absl::StatusOr<const Parameter*> Find(std::string_view keyword, size_t position) const;

  // For each parameter in order, the position of its argument, or -1. An argument's keyword is
  // empty if it has none. Refuses what Python would.
  absl::StatusOr<std::vector<int>> Match(absl::Span<const std::string_view> keywords) const;

  // For each parameter in order, what the call gives it, or null.
  absl::StatusOr<std::vector<const Given*>> Bind(const op::Routine& call) const;

  std::string_view name;
  std::vector<Parameter> parameters;
  int most_parts = 1;  // Above one, it can give a tuple.
};

absl::Span<const RoutineRow> AllRoutines();

// Null if there is none. NumPy's other names for one count too, such as "amax" and "concat".
const RoutineRow* FindRoutine(std::string_view name);

}  // namespace tensift
