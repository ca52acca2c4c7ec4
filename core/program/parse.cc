#include "core/program/parse.h"

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/error.h"
#include "core/program/functions.h"
#include "core/text/literal.h"
#include "core/text/number.h"

namespace tensift {
namespace {

constexpr int kMaxNesting = 64;

struct Operator {
  std::string_view symbol;
  int precedence;
  Expr (*apply)(const Expr&, const Expr&);
};

constexpr int kComparison = 0;
// A symbol stands before any that is its prefix.
constexpr auto kOperators = std::to_array<Operator>({
    {"==", kComparison, operator==},
    {"!=", kComparison, operator!=},
    {"<=", kComparison, operator<=},
    {">=", kComparison, operator>=},
    {"<", kComparison, operator< },
    {">", kComparison, operator> },
    {"|", 1, operator|},
    {"^", 2, operator^},
    {"&", 3, operator&},
    {"+", 4, operator+},
    {"-", 4, operator-},
    {"*", 5, operator*},
    {"/", 5, operator/},
});

// The operations of their own that are spelled as functions.
constexpr auto kOperationsOfOne = std::to_array<std::pair<std::string_view, Expr (*)(Expr)>>({
    {"count_nonzero", [](Expr x) { return CountNonzero(std::move(x)); }},
    {"isnan", IsNan},
    {"isfinite", IsFinite},
});

// What people write after a value out of habit, and what to tell them.
constexpr auto kHabits = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"and", "use & for \"and\""},
    {"&&", "use & for \"and\""},
    {"or", "use | for \"or\""},
    {"||", "use | for \"or\""},
    {"**", "there is no operator **"},
    {"//", "there is no operator //"},
    {"%", "there is no operator %"},
    {"=", "use == to compare"},
});

bool IsResidentCharacter(char c) { return IsNameCharacter(c) || c == '.' || (c & 0x80) != 0; }

bool IsNumber(std::string_view text) {
  Scanner scanner(text);
  return ParseNumber(scanner).ok() && scanner.at_end();
}

size_t ResidentNameLength(std::string_view text) {
  size_t end = 0;
  while (end < text.size()) {
    size_t next = end;  // Past a slash or some hyphens, which need more of the name after them.
    if (end > 0) next = text[end] == '/' ? end + 1 : text.find_first_not_of('-', end);
    if (next >= text.size() || !IsResidentCharacter(text[next])) break;
    end = next + 1;
  }
  // `@a--1` takes away a negative number.
  const size_t hyphens = text.substr(0, end).rfind("--");
  if (hyphens == text.npos || !IsNumber(text.substr(hyphens + 2, end - hyphens - 2))) return end;
  return text.find_last_not_of('-', hyphens) + 1;
}

// The length of the parenthesis that opens `text`, with its contents. All of it if none closes.
size_t GroupLength(std::string_view text) {
  int open = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' || text[i] == '\'') {
      i = text.find(text[i], i + 1);
      if (i == std::string_view::npos) break;
    }
    open += (text[i] == '(') - (text[i] == ')');
    if (open == 0) return i + 1;
  }
  return text.size();
}

bool StartsWithOneOf(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text.front()) != std::string_view::npos;
}

bool AtIndexEnd(const Scanner& scanner) {
  return scanner.at_end() || StartsWithOneOf(scanner.rest(), "])");
}

absl::StatusOr<Expr> Checked(const Expr& value) {
  if (const auto* mistake = value.get_if<absl::Status>()) return *mistake;
  return value;
}

// A function that is called by name is NumPy's, whose result has a dtype, unless Python has one of
// that name.
Expr CallByName(Function function, std::vector<Expr> arguments) {
  const FunctionRow row = RowOf(function);
  const std::optional<Expr> b = row.arity == 2 ? std::optional(arguments[1]) : std::nullopt;
  if (row.name == row.in_python) return Arithmetic(function, arguments[0], b);
  op::Arithmetic operation{.op = function};
  if (b) operation.b = Ref{};
  return Expr(Expr::Call{std::move(operation), std::move(arguments)});
}

std::string FunctionNames() {
  std::string names;
  for (Function function : kAllFunctions) absl::StrAppend(&names, RowOf(function).name, ", ");
  for (const auto& [name, operation] : kOperationsOfOne) absl::StrAppend(&names, name, ", ");
  return names.substr(0, names.rfind(','));
}

class Parser {
 public:
  Parser(std::string_view text, const OperandReader& reader) : scanner_(text), reader_(reader) {}

  absl::Status ExpectEnd() const { return scanner_.ExpectEnd(); }

  absl::StatusOr<Index<Expr>> ReadIndex() {
    if (IsParenthesisedIndex()) {
      RETURN_IF_ERROR(Descend());
      const absl::Cleanup ascend = [this] { --nesting_; };
      scanner_.Consume("(");
      if (scanner_.Consume(")")) return Index<Expr>();
      ASSIGN_OR_RETURN(Index<Expr> index, ReadIndex());
      RETURN_IF_ERROR(scanner_.Expect(")"));
      return index;
    }
    Index<Expr> index;
    do {
      ASSIGN_OR_RETURN(index.emplace_back(), ReadItem());
    } while (scanner_.Consume(",") && !AtIndexEnd(scanner_));
    if (!AtIndexEnd(scanner_)) return scanner_.Expected("\",\" or the end of the index");
    return index;
  }

  // Operators below `precedence` are left to the caller.
  absl::StatusOr<Expr> ReadExpression(int precedence = kComparison) {
    ASSIGN_OR_RETURN(Expr left, ReadUnary());
    for (bool compared = false;;) {
      ASSIGN_OR_RETURN(const Operator* next, PeekOperator());
      if (next == nullptr || next->precedence < precedence) return left;
      if (next->precedence == kComparison && std::exchange(compared, true)) {
        return Mistake("comparisons do not chain; write (a < b) & (b < c), with the parentheses,");
      }
      scanner_.Consume(next->symbol);
      ASSIGN_OR_RETURN(const Expr right, ReadExpression(next->precedence + 1));
      left = next->apply(left, right);
    }
  }

 private:
  absl::Status Mistake(std::string_view what) const {
    return scanner_.ErrorAt(scanner_.position(), what);
  }

  absl::Status Descend() {
    if (++nesting_ <= kMaxNesting) return absl::OkStatus();
    return Mistake(absl::StrCat("the expression nests more than ", kMaxNesting, " deep"));
  }

  // In Python `x[(0, 1)]` is `x[0, 1]`, while the tuple in `x[(0, 1), 2]` is an array.
  bool IsParenthesisedIndex() const {
    if (!scanner_.rest().starts_with('(')) return false;
    Scanner after = scanner_;
    after.Advance(GroupLength(after.rest()));
    return AtIndexEnd(after);
  }

  bool ConsumeNone() { return scanner_.ConsumeWord("None") || scanner_.ConsumeWord("np.newaxis"); }

  absl::StatusOr<IndexItem<Expr>> ReadItem() {
    if (scanner_.Consume("...") || scanner_.ConsumeWord("Ellipsis")) return Ellipsis{};
    if (AtIndexEnd(scanner_) || scanner_.rest().starts_with(',')) {
      return scanner_.Expected("an integer, a slice, \"...\", None or an array");
    }
    const size_t start = scanner_.position();
    ASSIGN_OR_RETURN(const std::optional<Expr> first, ReadOptional());
    if (scanner_.Consume(":")) {
      Slice slice;
      ASSIGN_OR_RETURN(slice.start, ToBound(first, start));
      ASSIGN_OR_RETURN(slice.stop, ReadBound());
      if (scanner_.Consume(":")) {
        ASSIGN_OR_RETURN(slice.step, ReadBound());
      }
      return slice;
    }
    if (!first) return NewAxis{};
    return ToItem(*first, start);
  }

  absl::StatusOr<IndexItem<Expr>> ToItem(const Expr& value, size_t start) const {
    if (const auto* scalar = value.get_if<Scalar>()) {
      if (const auto* integer = std::get_if<int64_t>(scalar)) return *integer;
      if (const auto* truth = std::get_if<bool>(scalar)) return *truth;
      if (!IsInteger(DefaultDType(*scalar))) {
        return scanner_.ErrorAt(start, "an index cannot be a float or a complex number");
      }
    }
    // An empty list is float64 anywhere else.
    const auto* list = value.get_if<Tensor>();
    if (list && list->size() == 0 && list->dtype == DType::kFloat64) {
      return IndexItem<Expr>(Tensor{DType::kInt64, list->shape});
    }
    return IndexItem<Expr>(value);
  }

  // Nothing for None, and for a part of a slice that is left out.
  absl::StatusOr<std::optional<Expr>> ReadOptional() {
    if (ConsumeNone() || AtIndexEnd(scanner_) || StartsWithOneOf(scanner_.rest(), ":,")) {
      return std::nullopt;
    }
    ASSIGN_OR_RETURN(const Expr value, ReadExpression());
    RETURN_IF_ERROR(Checked(value).status());
    return std::optional(value);
  }

  absl::StatusOr<std::optional<int64_t>> ReadBound() {
    const size_t start = scanner_.position();
    ASSIGN_OR_RETURN(const std::optional<Expr> bound, ReadOptional());
    return ToBound(bound, start);
  }

  absl::StatusOr<std::optional<int64_t>> ToBound(const std::optional<Expr>& bound,
                                                 size_t start) const {
    if (!bound) return std::nullopt;
    if (const auto* scalar = bound->get_if<Scalar>()) {
      if (const auto* integer = std::get_if<int64_t>(scalar)) return *integer;
      if (const auto* truth = std::get_if<bool>(scalar)) return int64_t{*truth};
      if (std::holds_alternative<uint64_t>(*scalar)) return std::numeric_limits<int64_t>::max();
    }
    return scanner_.ErrorAt(start, "a slice takes only integers and None");
  }

  absl::StatusOr<const Operator*> PeekOperator() const {
    const std::string_view rest = scanner_.rest();
    for (const auto& [habit, advice] : kHabits) {
      Scanner ahead = scanner_;
      const bool found =
          IsNameCharacter(habit[0]) ? ahead.ConsumeWord(habit) : ahead.Consume(habit);
      if (found && !rest.starts_with("==")) return Mistake(advice);
    }
    for (const Operator& candidate : kOperators) {
      if (rest.starts_with(candidate.symbol)) return &candidate;
    }
    return nullptr;
  }

  absl::StatusOr<Expr> ReadUnary() {
    RETURN_IF_ERROR(Descend());
    const absl::Cleanup ascend = [this] { --nesting_; };
    if (StartsWithOneOf(scanner_.rest(), "+-")) {
      // The sign belongs to the number: -1+2j is not -(1+2j).
      Scanner ahead = scanner_;
      if (const absl::StatusOr<Scalar> number = ParseNumber(ahead); number.ok()) {
        scanner_ = ahead;
        return Expr(*number);
      }
    }
    if (scanner_.Consume("+")) return ReadUnary();
    if (const bool minus = scanner_.Consume("-"); minus || scanner_.Consume("~")) {
      ASSIGN_OR_RETURN(const Expr operand, ReadUnary());
      return minus ? -operand : ~operand;
    }
    ASSIGN_OR_RETURN(Expr value, ReadAtom());
    while (scanner_.Consume("[")) {
      ASSIGN_OR_RETURN(const Index<Expr> index, ReadIndex());
      RETURN_IF_ERROR(scanner_.Expect("]"));
      value = GetItem(value, index);
    }
    return value;
  }

  absl::StatusOr<Expr> ReadAtom() {
    if (scanner_.rest().starts_with('@')) return ReadResident();
    if (const std::optional<Expr> operand = reader_ ? reader_(scanner_) : std::nullopt) {
      return Checked(*operand);
    }
    scanner_.Consume("np.");
    for (Function function : kAllFunctions) {
      const FunctionRow row = RowOf(function);
      if (!scanner_.ConsumeWord(row.name)) continue;
      ASSIGN_OR_RETURN(std::vector<Expr> arguments, ReadArguments(row.name, row.arity));
      return CallByName(function, std::move(arguments));
    }
    for (const auto& [name, operation] : kOperationsOfOne) {
      if (!scanner_.ConsumeWord(name)) continue;
      ASSIGN_OR_RETURN(const std::vector<Expr> arguments, ReadArguments(name, 1));
      return operation(arguments[0]);
    }

    Scanner ahead = scanner_;
    const absl::StatusOr<Literal> literal = ParseLiteral(ahead);
    if (literal.ok()) {
      scanner_ = ahead;
      return std::visit([](const auto& value) { return Expr(value); }, *literal);
    }
    const char first = scanner_.at_end() ? ' ' : scanner_.rest().front();
    if (first == '[' || absl::ascii_isdigit(first)) return literal.status();
    if (first != '(') {
      return scanner_.Expected(
          absl::StrCat("a number, a list, @NAME or a function (", FunctionNames(), ")"));
    }
    absl::StatusOr<Expr> group = ReadGroup();
    const bool tuple = !group.ok() && scanner_.rest().starts_with(',');
    return tuple ? literal.status() : group;
  }

  absl::StatusOr<Expr> ReadGroup() {
    RETURN_IF_ERROR(scanner_.Expect("("));
    ASSIGN_OR_RETURN(Expr value, ReadExpression());
    RETURN_IF_ERROR(scanner_.Expect(")"));
    return value;
  }

  // The parenthesis that follows the name of `function`.
  absl::StatusOr<std::vector<Expr>> ReadArguments(std::string_view function, int arity) {
    const size_t start = scanner_.position();
    RETURN_IF_ERROR(scanner_.Expect("("));
    std::vector<Expr> arguments;
    while (!scanner_.rest().starts_with(')')) {
      ASSIGN_OR_RETURN(Expr argument, ReadExpression());
      arguments.push_back(std::move(argument));
      if (!scanner_.Consume(",")) break;
    }
    RETURN_IF_ERROR(scanner_.Expect(")"));
    if (std::ssize(arguments) == arity) return arguments;
    return scanner_.ErrorAt(
        start, absl::StrCat(function, " takes ", arity, arity == 1 ? " argument" : " arguments",
                            ", not ", arguments.size(), ","));
  }

  absl::StatusOr<Expr> ReadResident() {
    const std::string_view text = scanner_.rest().substr(1);
    if (StartsWithOneOf(text, "\"'")) {
      const size_t close = text.find(text.front(), 1);
      if (close == std::string_view::npos) return Mistake("the name has no closing quote");
      scanner_.Advance(close + 2);
      return Load(std::string(text.substr(1, close - 1)));
    }
    const size_t length = ResidentNameLength(text);
    if (length == 0) return Mistake("expected a name after the @");
    scanner_.Advance(length + 1);
    return Load(std::string(text.substr(0, length)));
  }

  Scanner scanner_;
  const OperandReader& reader_;
  int nesting_ = 0;
};

}  // namespace

absl::StatusOr<Index<Expr>> ParseIndex(std::string_view text, const OperandReader& reader) {
  Parser parser(text, reader);
  ASSIGN_OR_RETURN(Index<Expr> index, parser.ReadIndex());
  RETURN_IF_ERROR(parser.ExpectEnd());
  return index;
}

absl::StatusOr<Expr> ParseExpression(std::string_view text, const OperandReader& reader) {
  Parser parser(text, reader);
  ASSIGN_OR_RETURN(const Expr value, parser.ReadExpression());
  RETURN_IF_ERROR(parser.ExpectEnd());
  return Checked(value);
}

}  // namespace tensift
