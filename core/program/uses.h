// Which values a program reads.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program/program.h"

namespace tensift {

// `program.outputs`, or its default.
std::vector<Output> OutputsOf(const Program& program);

// One mention of a value by an operation.
struct Use {
  std::string_view field;  // The operation's name for the operand, such as "mask".
  std::string_view name;
  bool shape_only = false;
};

void ForEachUse(const Operation& operation, absl::FunctionRef<void(const Use&)> visit);

// How often each value's elements are read, by steps and outputs. A value of which at most the
// shape is used has no entry.
std::map<std::string, int, std::less<>> CountReads(const Program& program);

}  // namespace tensift
