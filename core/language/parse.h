// Indices and expressions in Python's spelling. A mistake is Reason::kInvalidValue, and its message
// gives the position.
//
//   0, ..., [1, 2], ::-1
//   (@points[:, 2] > 0.5) & ~isnan(@weights)
//
//   argsort(mean(@points, axis=0), descending=True)
//
// An expression is one of docs/text.md, with no variables. Unlike there, operators take a list of
// numbers for a tensor, and a line's end is white space.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/program/expression.h"
#include "core/text/scanner.h"

namespace tensift {

// Adds a kind of operand, such as a variable or a file. If one is at the cursor, steps over it and
// returns it; otherwise leaves the cursor alone.
using OperandReader = std::function<std::optional<Expr>(Scanner&)>;

// What stands between the brackets of `x[...]`. An item may be an expression.
absl::StatusOr<Index<Expr>> ParseIndex(std::string_view text, const OperandReader& reader = {});

absl::StatusOr<Expr> ParseExpression(std::string_view text, const OperandReader& reader = {});

}  // namespace tensift
