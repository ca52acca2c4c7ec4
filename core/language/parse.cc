#include "core/language/parse.h"

#include <utility>

#include "core/base/error.h"
#include "core/language/evaluator.h"
#include "core/language/syntax.h"

namespace tensift {

absl::StatusOr<Index<Expr>> ParseIndex(std::string_view text, const OperandReader& reader) {
  const Scanner scanner(text);
  ASSIGN_OR_RETURN(const language::Node tree, language::ReadIndex(scanner, reader));
  ASSIGN_OR_RETURN(language::Subscript index, language::Evaluator(scanner).EvaluateIndex(tree));
  if (!index.unpack) return std::move(index.items);
  return scanner.ErrorAt(tree.position,
                         "a tuple of unknown length is an index only within brackets");
}

absl::StatusOr<Expr> ParseExpression(std::string_view text, const OperandReader& reader) {
  const Scanner scanner(text);
  ASSIGN_OR_RETURN(const language::Node tree, language::ReadExpression(scanner, reader));
  return language::Evaluator(scanner).EvaluateTensor(tree);
}

}  // namespace tensift
