// From the tree of an expression to the object that it stands for.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/language/library.h"
#include "core/language/object.h"
#include "core/language/subscript.h"
#include "core/language/syntax.h"
#include "core/text/scanner.h"

namespace tensift::language {

// By itself it evaluates an operand of the command line, which has no variables, and in which a
// list of numbers is a tensor. The compiler of texts overrides what differs there.
class Evaluator {
 public:
  // `text` says where mistakes are.
  explicit Evaluator(const Scanner& text) : text_(text) {}
  virtual ~Evaluator() = default;

  absl::StatusOr<Object> Evaluate(const Node& node);
  absl::StatusOr<Expr> EvaluateTensor(const Node& node);
  absl::StatusOr<Subscript> EvaluateIndex(const Node& node);

 protected:
  virtual bool HasVariable(std::string_view /*name*/) const { return false; }
  // It refuses a name that is no variable, which may be dotted.
  virtual absl::StatusOr<Object> Variable(std::string_view name);
  virtual Object Resident(std::string_view name) { return ObjectOf(Load(std::string(name)), true); }
  // Hears of each tensor or computed number, as soon as it is made.
  virtual absl::Status Made(const Expr& /*value*/, size_t /*position*/) { return absl::OkStatus(); }

  // The name that `node` spells, such as "np.add.at", unless it starts with a variable.
  std::optional<std::string> LibraryName(const Node& node) const;
  // Adds those of a call to `arguments`.
  absl::Status EvaluateArguments(const Node& call, Arguments& arguments);
  absl::StatusOr<Object> Operate(const Node& node, const Operator& binary, const Object& a,
                                 const Object& b);
  // The result of an operation at `node`, or its mistake with that position.
  absl::StatusOr<Object> At(const Node& node, absl::StatusOr<Object> result);
  absl::Status Blame(const Node& node, const absl::Status& status) const;

 private:
  absl::StatusOr<Object> EvaluateName(const Node& node);
  absl::StatusOr<Object> EvaluateItems(const Node& node);
  absl::StatusOr<Object> EvaluateSlice(const Node& node);
  absl::StatusOr<Object> EvaluateUnary(const Node& node);
  absl::StatusOr<Object> EvaluateBinary(const Node& node);
  absl::StatusOr<Object> EvaluateSubscript(const Node& node);
  absl::StatusOr<Object> EvaluateCall(const Node& node);

  bool is_operand() const { return text_.style() == Scanner::Style::kOperand; }

  const Scanner text_;
};

}  // namespace tensift::language
