// Texts: statements in NumPy's spelling, which become ordinary steps. docs/text.md is the
// reference.
//
//   low = @t < floor
//   @t[low] = floor
//   count_nonzero(low)
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/language/parse.h"
#include "core/program/program.h"
#include "core/program/server_info.h"

namespace tensift {

inline constexpr int64_t kMaxTextBytes = 64 * kKiB;

// Each is a number, a Tensor, or the Load of a resident tensor.
using Variables = std::map<std::string, Expr, std::less<>>;

struct TextOptions {
  bool writes = false;     // Whether the text may write resident tensors.
  VersionMap if_versions;  // For some that it writes, the version that each must have.
};

// A program that holds the text as it is, with its variables as inputs and parameters.
absl::StatusOr<Program> TextProgram(std::string text, const Variables& variables = {},
                                    TextOptions options = {});

// The text's last expression, or each part of that if it is a tuple.
std::vector<Tensor> ResultsOf(const Reply& reply);

// The program with steps and outputs in place of its text, which it must have. The text's
// lists become inputs. Without a `reader`, it reads nothing but the program.
absl::StatusOr<Program> Compile(Program program, const Limits& limits = {},
                                const OperandReader& reader = {});

}  // namespace tensift
