// A text as trees, by Python's grammar. Nothing here knows what a name or an operator means.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/language/parse.h"
#include "core/program/expression.h"
#include "core/text/scanner.h"

namespace tensift::language {

// Brackets within brackets, or signs or powers in a row.
inline constexpr int kMaxNesting = 64;

struct Operator {
  std::string_view symbol;
  int precedence;
  std::variant<Function, op::Compare::Op> meaning;
};

// It refers to the text, which must outlive it.
struct Node {
  enum class Kind {
    kOperand,    // A number, or what an OperandReader gave.
    kString,     // "word"
    kName,       // word. What a slice leaves out is the name None, and `...` is Ellipsis.
    kResident,   // @word
    kTuple,      // (parts...)
    kList,       // [parts...]
    kSlice,      // parts[0]:parts[1]:parts[2]
    kUnary,      // word parts[0]
    kBinary,     // parts[0] binary parts[1]
    kSubscript,  // parts[0][parts[1]]
    kAttribute,  // parts[0].word
    kCall,       // parts[0](parts[1], ...)
    kKeyword,    // word=parts[0], in a call
  };

  Kind kind;
  size_t position;  // Of its operator, bracket or name.
  std::string_view word = {};
  std::vector<Node> parts = {};
  std::optional<Expr> operand = {};
  const Operator* binary = nullptr;
  bool is_quoted = false;
  int height = 1;
};

// `value`, `targets[0] = targets[1] = value`, or `targets[0] += value`.
struct Statement {
  size_t position;
  std::vector<Node> targets;
  std::optional<Function> update;
  Node value;
};

// Each of these reads all that is left of the text.
absl::StatusOr<Node> ReadExpression(Scanner scanner, const OperandReader& reader);
// What stands between the brackets of `x[...]`.
absl::StatusOr<Node> ReadIndex(Scanner scanner, const OperandReader& reader);
absl::StatusOr<std::vector<Statement>> ReadStatements(Scanner scanner, const OperandReader& reader);

}  // namespace tensift::language
