#include "core/program/parse.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "core/program/numpy.h"
#include "core/program/routines.h"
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
    {"<<", 4, operator<< },
    {">>", 4, operator>> },
    {"<=", kComparison, operator<=},
    {">=", kComparison, operator>=},
    {"<", kComparison, operator< },
    {">", kComparison, operator> },
    {"|", 1, operator|},
    {"^", 2, operator^},
    {"&", 3, operator&},
    {"+", 5, operator+},
    {"-", 5, operator-},
    {"*", 6, operator*},
    {"//", 6, [](const Expr& a, const Expr& b) {
  return Arithmetic(Function::kFloorDivide, a, b); }},
    {"/", 6, operator/},
    {"%", 6, operator%},
});

constexpr auto kUpdates = std::to_array<std::pair<std::string_view, Function>>({
    {"+=", Function::kAdd},
    {"-=", Function::kSubtract},
    {"*=", Function::kMultiply},
    {"/=", Function::kDivide},
    {"//=", Function::kFloorDivide},
    {"%=", Function::kRemainder},
    {"**=", Function::kPower},
    {"&=", Function::kBitwiseAnd},
    {"|=", Function::kBitwiseOr},
    {"^=", Function::kBitwiseXor},
    {"<<=", Function::kLeftShift},
    {">>=", Function::kRightShift},
});

// What people write after a value out of habit, and what to tell them.
constexpr auto kHabits = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"and", "use & for \"and\""},
    {"&&", "use & for \"and\""},
    {"or", "use | for \"or\""},
    {"||", "use | for \"or\""},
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

// The name at the start of `text`, with any dots in it.
std::string_view LeadingName(std::string_view text) {
  if (text.empty() || !absl::ascii_isalpha(text[0])) return {};
  const auto is_in_name = [](char c) { return IsNameCharacter(c) || c == '.'; };
  return {text.begin(), std::ranges::find_if_not(text, is_in_name)};
}

// Steps over a name and returns it, if `follower` comes next. It leaves out any "np.".
std::string_view ConsumeNameBefore(Scanner& scanner, std::string_view follower) {
  Scanner ahead = scanner;
  const std::string_view name = LeadingName(ahead.rest());
  ahead.Advance(name.size());
  if (name.empty() || ahead.rest().starts_with("==") || !ahead.Consume(follower)) return {};
  scanner = ahead;
  return absl::StripPrefix(name, "np.");
}

// A routine that has parameters such as `return_counts` gives a tuple only if one of them is set.
bool GivesTuple(const RoutineRow& row, const std::vector<np::Argument>& arguments) {
  const auto adds_part = [](const Parameter& one) { return one.name.starts_with("return_"); };
  if (std::ranges::none_of(row.parameters, adds_part)) return row.most_parts > 1;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* value = std::get_if<Expr>(&arguments[i].value);
    const Scalar* flag = value ? value->get_if<Scalar>() : nullptr;
    if (flag && IsTrue(*flag) && adds_part(**row.Find(arguments[i].keyword, i))) return true;
  }
  return false;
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
    return ReadOperators(std::move(left), precedence);
  }

  // Nothing if the text is no write.
  absl::StatusOr<std::optional<Statement>> ReadWrite() {
    if (!scanner_.rest().starts_with('@')) return std::nullopt;
    ASSIGN_OR_RETURN(std::string name, ReadResidentName());
    const Expr whole = Load(name);
    std::optional<Index<Expr>> index;
    if (scanner_.Consume("[")) {
      ASSIGN_OR_RETURN(index, ReadIndex());
      RETURN_IF_ERROR(scanner_.Expect("]"));
    }
    const auto* update = std::ranges::find_if(
        kUpdates, [this](const auto& each) { return scanner_.Consume(each.first); });
    if (update == kUpdates.end() && (scanner_.rest().starts_with("==") || !scanner_.Consume("="))) {
      return std::nullopt;
    }
    ASSIGN_OR_RETURN(Expr value, ReadExpression());
    if (update != kUpdates.end()) {
      value =
          InPlace(update->second, index ? GetItem(whole, *index) : whole, value, index.has_value());
    }
    return Statement{std::move(name), index ? SetItem(whole, *index, value) : value};
  }

 private:
  absl::StatusOr<Expr> ReadOperators(Expr left, int precedence) {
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
    if (scanner_.Consume(":")) return ReadSlice(first, start);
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

  // What follows the first colon. `bound` stood before that, at `position`.
  absl::StatusOr<IndexItem<Expr>> ReadSlice(std::optional<Expr> bound, size_t position) {
    ComputedSlice<Expr> slice;
    const std::array known = {&slice.known.start, &slice.known.stop, &slice.known.step};
    for (size_t i = 0; i < known.size(); ++i) {
      if (i == 2 && !scanner_.Consume(":")) break;
      if (i > 0) {
        position = scanner_.position();
        ASSIGN_OR_RETURN(bound, ReadOptional());
      }
      if (bound && bound->get_if<Expr::Call>()) {
        slice.computed[i] = bound;
      } else if (bound) {
        ASSIGN_OR_RETURN(*known[i], ToBound(*bound, position));
      }
    }
    if (std::ranges::none_of(slice.computed, &std::optional<Expr>::has_value)) return slice.known;
    return slice;
  }

  absl::StatusOr<int64_t> ToBound(const Expr& bound, size_t position) const {
    if (const auto* scalar = bound.get_if<Scalar>()) {
      if (const auto* integer = std::get_if<int64_t>(scalar)) return *integer;
      if (const auto* truth = std::get_if<bool>(scalar)) return int64_t{*truth};
      if (std::holds_alternative<uint64_t>(*scalar)) return std::numeric_limits<int64_t>::max();
    }
    return scanner_.ErrorAt(position, "a slice takes only integers and None");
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
      if (const absl::StatusOr<Scalar> number = ParseNumber(ahead);
          number.ok() && !ahead.rest().starts_with("**")) {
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
    if (!scanner_.Consume("**")) return value;
    ASSIGN_OR_RETURN(const Expr exponent, ReadUnary());
    return Arithmetic(Function::kPower, value, exponent);
  }

  absl::StatusOr<Expr> ReadAtom() {
    if (scanner_.rest().starts_with('@')) {
      ASSIGN_OR_RETURN(std::string name, ReadResidentName());
      return Load(std::move(name));
    }
    if (const std::optional<Expr> operand = reader_ ? reader_(scanner_) : std::nullopt) {
      return Checked(*operand);
    }
    const size_t start = scanner_.position();
    if (const std::string_view name = ConsumeNameBefore(scanner_, "("); !name.empty()) {
      return ReadCall(name, start);
    }
    scanner_.Consume("np.");
    Scanner ahead = scanner_;
    const absl::StatusOr<Literal> literal = ParseLiteral(ahead);
    if (literal.ok()) {
      scanner_ = ahead;
      return std::visit([](const auto& value) { return Expr(value); }, *literal);
    }
    const char first = scanner_.at_end() ? ' ' : scanner_.rest().front();
    if (first == '[' || absl::ascii_isdigit(first)) return literal.status();
    if (first != '(') return scanner_.Expected("a number, a list, @NAME or a function's call");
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

  // Calls `read` for each item up to `close`, and steps over that.
  absl::Status ReadItems(std::string_view close, absl::FunctionRef<absl::Status()> read) {
    while (!scanner_.rest().starts_with(close)) {
      RETURN_IF_ERROR(read());
      if (!scanner_.Consume(",")) break;
    }
    return scanner_.Expect(close);
  }

  // What follows the name, which stood at `start`, and the opening parenthesis.
  absl::StatusOr<Expr> ReadCall(std::string_view name, size_t start) {
    const auto here = [&](const absl::Status& mistake) {
      return scanner_.ErrorAt(start, absl::StrCat(mistake.message(), ","));
    };
    const RoutineRow* row = FindRoutine(name);
    std::vector<np::Argument> arguments;
    RETURN_IF_ERROR(ReadItems(")", [&]() -> absl::Status {
      const std::string_view keyword = ConsumeNameBefore(scanner_, "=");
      const auto parameter = row ? row->Find(keyword, arguments.size()) : nullptr;
      if (!parameter.ok()) return here(parameter.status());
      ASSIGN_OR_RETURN(np::Argument::Value value, ReadArgument(*parameter));
      arguments.emplace_back(std::string(keyword), std::move(value));
      return absl::OkStatus();
    }));
    int64_t part = 0;
    if (row && GivesTuple(*row, arguments)) {
      if (!scanner_.Consume("[")) {
        return Mistake(absl::StrCat(name, " gives a tuple; pick a result with [0] or [1]"));
      }
      const size_t position = scanner_.position();
      ASSIGN_OR_RETURN(const Expr index, ReadExpression());
      ASSIGN_OR_RETURN(part, ToBound(index, position));
      RETURN_IF_ERROR(scanner_.Expect("]"));
    }
    Expr call = np::Call(name, std::move(arguments), part);
    const auto* mistake = call.get_if<absl::Status>();
    if (mistake && ReasonOf(*mistake) == Reason::kInvalidProgram) return here(*mistake);
    return call;
  }

  // `parameter` is null for an elementwise function.
  absl::StatusOr<np::Argument::Value> ReadArgument(const Parameter* parameter) {
    if (ConsumeNone()) return None{};
    const bool is_quoted = StartsWithOneOf(scanner_.rest(), "\"'");
    if (parameter && parameter->name == "dtype") {
      const size_t start = scanner_.position();
      ASSIGN_OR_RETURN(const std::string_view name, is_quoted ? ReadQuoted(0) : ReadName());
      if (const std::optional<DType> dtype = ParseDType(name)) return *dtype;
      return scanner_.ErrorAt(start, "expected a dtype, such as float32,");
    }
    if (is_quoted) {
      ASSIGN_OR_RETURN(const std::string_view text, ReadQuoted(0));
      return std::string(text);
    }
    if (parameter && parameter->takes_sequence && StartsWithOneOf(scanner_.rest(), "[(")) {
      const std::string_view close = scanner_.rest()[0] == '[' ? "]" : ")";
      scanner_.Advance(1);
      np::Sequence items;
      bool is_sequence = close == "]" || scanner_.rest().starts_with(close);
      RETURN_IF_ERROR(ReadItems(close, [&]() -> absl::Status {
        ASSIGN_OR_RETURN(Expr item, ReadExpression());
        items.push_back(std::move(item));
        is_sequence |= scanner_.rest().starts_with(',');
        return absl::OkStatus();
      }));
      if (is_sequence) return items;
      return ReadOperators(items[0], kComparison);  // The parentheses only grouped.
    }
    return ReadExpression();
  }

  std::string_view ReadName() {
    const std::string_view name = LeadingName(scanner_.rest());
    scanner_.Advance(name.size());
    return absl::StripPrefix(name, "np.");
  }

  // The text between quotes, the first of which is `skip` bytes ahead.
  absl::StatusOr<std::string_view> ReadQuoted(size_t skip) {
    const std::string_view text = scanner_.rest().substr(skip);
    const size_t close = text.find(text.front(), 1);
    if (close == std::string_view::npos) return Mistake("the name has no closing quote");
    scanner_.Advance(skip + close + 1);
    return text.substr(1, close - 1);
  }

  absl::StatusOr<std::string> ReadResidentName() {
    const std::string_view text = scanner_.rest().substr(1);
    if (StartsWithOneOf(text, "\"'")) {
      ASSIGN_OR_RETURN(const std::string_view name, ReadQuoted(1));
      return std::string(name);
    }
    const size_t length = ResidentNameLength(text);
    if (length == 0) return Mistake("expected a name after the @");
    scanner_.Advance(length + 1);
    return std::string(text.substr(0, length));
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

absl::StatusOr<Statement> ParseStatement(std::string_view text, const OperandReader& reader) {
  Parser parser(text, reader);
  ASSIGN_OR_RETURN(std::optional<Statement> write, parser.ReadWrite());
  if (!write) {
    ASSIGN_OR_RETURN(Expr value, ParseExpression(text, reader));
    return Statement{std::nullopt, std::move(value)};
  }
  RETURN_IF_ERROR(parser.ExpectEnd());
  RETURN_IF_ERROR(Checked(write->value).status());
  return *std::move(write);
}

}  // namespace tensift
