// A request and its reply as plain data: a short program over named, immutable values.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensor/operations.h"
#include "tensor/resident.h"
#include "tensor/tensor.h"

namespace tensift {

// The release that this code belongs to, such as "0.1.0".
std::string_view Version();

// The name of a step's result unless the step gives another.
inline constexpr std::string_view kDefaultResultName = "result";

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

struct Step {
  Operation operation;
  std::string name = std::string(kDefaultResultName);
};

struct Output {
  std::string name;
  bool shape_only = false;
};

// How a reply spells elements. Numbered as tensift.v1.Encoding is.
enum class Encoding { kBytes = 1, kPackedBools, kLists };

struct Program {
  NamedTensors inputs;
  std::vector<Step> steps;
  std::vector<Output> outputs;  // None listed means the last step's result, if it has one.
  std::string device;  // "cpu", "cuda", "cuda:N", or "auto" or empty for the server's pick.
  Encoding encoding = Encoding::kBytes;
  std::string space = std::string(kDefaultNamespace);  // The namespace of loads and stores.
};

struct Stats {
  std::string device;
  std::chrono::nanoseconds queued{};
  std::chrono::nanoseconds computing{};
  int64_t peak_bytes = 0;
};

struct Reply {
  NamedTensors outputs;
  Stats stats;
  std::vector<Resident> residents;
};

// "masked_select"
std::string_view Name(const Operation& operation);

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
