// The functions of a text that are neither routines nor functions of numbers: tensift's own
// operations, and those of NumPy's functions that a few steps make.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/language/object.h"
#include "core/program/routines.h"

namespace tensift::language {

// The arguments of a call. A keyword is empty for one that is given by position.
struct Arguments {
  void Add(std::string_view keyword, Object value);
  bool are_positional() const;

  std::vector<std::string_view> keywords;
  std::vector<Object> values;
};

class Bound;

struct Builtin {
  absl::StatusOr<Object> operator()(const Arguments& arguments) const;

  RoutineRow row;
  Object (*call)(Bound& given);
};

absl::Span<const Builtin> AllBuiltins();

}  // namespace tensift::language
