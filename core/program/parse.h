// Indices and expressions in Python's spelling. A mistake is Reason::kInvalidValue, and its message
// gives the position.
//
//   0, ..., [1, 2], ::-1
//   (@points[:, 2] > 0.5) & ~isnan(@weights)
//
//   argsort(mean(@points, axis=0), descending=True)
//
// An expression has numbers, lists, @residents, indexing, Python's operators but `@`, the functions
// of numpy.h and parentheses, with Python's precedence.
// A resident's name runs over letters, digits, underscores and dots, and over a slash or hyphens
// that one of those follows, except in the likes of `@a--1`. Quote any other name: @"my points".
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

struct Statement {
  std::optional<std::string> target;  // The resident tensor of which `value` is the next version.
  Expr value;
};

// An expression, or a write such as `@t = 0`, `@t[0] = 1` or `@t[@t < 0] *= -1`.
absl::StatusOr<Statement> ParseStatement(std::string_view text, const OperandReader& reader = {});

}  // namespace tensift
