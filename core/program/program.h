// A request and its reply as plain data: a short program over named, immutable values.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/program/kept.h"
#include "core/program/operations.h"
#include "core/program/resident.h"
#include "core/tensor/tensor.h"
#include "core/text/place.h"

namespace tensift {

// The release that this code belongs to, such as "0.1.0".
std::string_view Version();

// The name of a step's result unless the step gives another.
inline constexpr std::string_view kDefaultResultName = "result";

using TensorMap = std::map<std::string, Tensor, std::less<>>;

struct Step {
  Operation operation;
  std::string name = std::string(kDefaultResultName);
  TextPlace place = {};  // If it was made from a text.
};

// Statements in NumPy's spelling, which a server turns into steps. docs/text.md is the reference.
struct ProgramText {
  // A number, or the name of a resident tensor.
  using Parameter = std::variant<Scalar, std::string>;

  std::string source;
  std::map<std::string, Parameter, std::less<>> parameters;
  bool writes = false;     // Whether it may write resident tensors.
  VersionMap if_versions;  // For some that it writes, the version that each must have.
};

struct Output {
  std::string name;
  bool shape_only = false;
  Keep keep = Keep::kNever;
  bool unchecked = false;   // With `shape_only`: mistakes in the elements need not be looked for.
  bool dtype_only = false;  // With `unchecked`: nor need the shape be right.
};

// How a reply spells elements. Numbered as tensift.v1.Encoding is.
enum class Encoding { kBytes = 1, kPackedBools, kLists };

struct Program {
  TensorMap inputs;
  std::vector<Step> steps;
  std::vector<Output> outputs;  // None listed means the last step's result, if it has one.
  std::string device;  // "cpu", "cuda", "cuda:N", or "auto" or empty for the server's pick.
  Encoding encoding = Encoding::kBytes;  // A Client picks its own.
  // The namespace of loads and stores. A Client puts its own in place of the default.
  std::string name_space = std::string(kDefaultNamespace);
  std::vector<std::string> release;  // The ids of kept values to drop first.
  std::optional<ProgramText> text;   // It follows the steps.
};

struct Stats {
  std::string device;
  std::chrono::nanoseconds queue_time{};
  std::chrono::nanoseconds compute_time{};
  int64_t peak_bytes = 0;
  bool from_shapes = false;  // Nothing ran, since every shape followed from those of the operands.
};

struct Reply {
  TensorMap outputs;
  Stats stats;
  std::vector<Resident> residents;
  KeptMap kept;
  std::map<std::string, RowRange, std::less<>> appended;  // By the name of the tensor.
};

// Those of the reply's resident tensors.
VersionMap VersionsOf(const Reply& reply);

// "masked_select"
std::string_view Name(const Operation& operation);

// False for the operations that only read or write what the server holds.
bool Computes(const Operation& operation);

// The name of the resident tensor that a store or an append writes; null for any other operation.
const std::string* WrittenName(const Operation& operation);
// Whether any step writes one, or its text may.
bool Writes(const Program& program);

}  // namespace tensift
