#include "core/language/syntax.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "core/base/error.h"
#include "core/language/words.h"
#include "core/text/number.h"

namespace tensift::language {
namespace {

constexpr size_t kMaxStringBytes = 256;
constexpr int kComparison = 0;
constexpr int kPower = 7;  // It binds tighter than a sign on its left, and from right to left.

// A symbol stands before any that is its prefix.
constexpr auto kOperators = std::to_array<Operator>({
    {"==", kComparison, op::Compare::Op::kEqual},
    {"!=", kComparison, op::Compare::Op::kNotEqual},
    {"<<", 4, Function::kLeftShift},
    {">>", 4, Function::kRightShift},
    {"<=", kComparison, op::Compare::Op::kLessEqual},
    {">=", kComparison, op::Compare::Op::kGreaterEqual},
    {"<", kComparison, op::Compare::Op::kLess},
    {">", kComparison, op::Compare::Op::kGreater},
    {"|", 1, Function::kBitwiseOr},
    {"^", 2, Function::kBitwiseXor},
    {"&", 3, Function::kBitwiseAnd},
    {"+", 5, Function::kAdd},
    {"-", 5, Function::kSubtract},
    {"**", kPower, Function::kPower},
    {"*", 6, Function::kMultiply},
    {"//", 6, Function::kFloorDivide},
    {"/", 6, Function::kDivide},
    {"%", 6, Function::kRemainder},
});

// Whether it is spelled as `np.linalg.norm` is.
bool IsDottedName(const Node& node) {
  if (node.kind == Node::Kind::kAttribute) return IsDottedName(node.parts[0]);
  return node.kind == Node::Kind::kName && (node.word == "np" || node.word == "numpy");
}

class Parser {
 public:
  Parser(Scanner scanner, const OperandReader& reader) : scanner_(scanner), reader_(reader) {}

  absl::StatusOr<Node> WholeExpression() {
    ASSIGN_OR_RETURN(Node node, Expression());
    if (!scanner_.at_end()) return Unexpected("nothing more");
    return node;
  }

  absl::StatusOr<Node> WholeIndex() {
    ASSIGN_OR_RETURN(Node node, Index());
    RETURN_IF_ERROR(scanner_.ExpectEnd());
    return node;
  }

  absl::StatusOr<std::vector<Statement>> Statements() {
    std::vector<Statement> statements;
    while (!scanner_.at_end()) {
      if (scanner_.Consume(";")) continue;
      // Python would drop the line before, of which this one looks like the rest.
      if (scanner_.on_new_line() && Sees("+-") && !statements.empty() && IsIndented()) {
        return Mistake(kHowToGoOn);
      }
      ASSIGN_OR_RETURN(Statement statement, OneStatement());
      statements.push_back(std::move(statement));
      if (!AtStatementEnd()) return Unexpected("an operator or the end of the statement");
    }
    return statements;
  }

 private:
  using enum Node::Kind;
  using Reader = absl::StatusOr<Node> (Parser::*)();

  static constexpr std::string_view kHowToGoOn =
      "a new line starts a new statement; to go on with one, put it in parentheses";

  absl::StatusOr<Statement> OneStatement() {
    const size_t start = scanner_.position();
    indent_ = scanner_.indent();
    ASSIGN_OR_RETURN(Node first, Expressions());
    Statement statement{start, {}, std::nullopt, std::move(first)};
    if (const Operator* update = NextOperator(); update && IsUpdate(*update)) {
      statement.update = std::get<Function>(update->meaning);
      scanner_.Advance(update->symbol.size() + 1);
    }
    while (statement.update ? statement.targets.empty() : !AtBreak() && scanner_.Consume("=")) {
      statement.targets.push_back(std::move(statement.value));
      ASSIGN_OR_RETURN(statement.value, Expressions());
    }
    return statement;
  }

  // One, or a tuple without parentheses.
  absl::StatusOr<Node> Expressions() {
    ASSIGN_OR_RETURN(Node first, Expression());
    if (AtBreak() || !Sees(",")) return first;
    Node tuple = StartingWith(kTuple, std::move(first));
    while (!AtBreak() && scanner_.Consume(",") && !AtStatementEnd() && !Sees("=")) {
      RETURN_IF_ERROR(Add(tuple, Expression()));
    }
    return tuple;
  }

  absl::StatusOr<Node> Expression() { return Binary(kComparison); }

  // Operators below `precedence` are left to the caller.
  absl::StatusOr<Node> Binary(int precedence) {
    ASSIGN_OR_RETURN(Node left, Unary());
    for (bool compared = false;;) {
      const Operator* next = NextOperator();
      if (!next || next->precedence < precedence || IsUpdate(*next)) return left;
      if (next->precedence == kComparison && std::exchange(compared, true)) {
        return Mistake("comparisons do not chain; write (a < b) & (b < c), with the parentheses");
      }
      left = Infix(std::move(left), *next);
      RETURN_IF_ERROR(Add(left, Binary(next->precedence + 1)));
    }
  }

  absl::StatusOr<Node> Unary() {
    std::vector<Node> signs;
    for (; Sees("+-~"); scanner_.Advance(1)) {
      if (std::ssize(signs) == kMaxNesting) return TooDeep();
      signs.push_back({kUnary, scanner_.position(), scanner_.rest().substr(0, 1)});
    }
    ASSIGN_OR_RETURN(Node node, Primary());
    if (const Operator* next = NextOperator();
        next && next->precedence == kPower && !IsUpdate(*next)) {
      node = Infix(std::move(node), *next);
      RETURN_IF_ERROR(Add(node, Nested(&Parser::Unary)));
    }
    for (; !signs.empty(); signs.pop_back()) {
      RETURN_IF_ERROR(Add(signs.back(), std::move(node)));
      node = std::move(signs.back());
    }
    return node;
  }

  // An atom, with the subscripts, attributes and calls that follow it.
  absl::StatusOr<Node> Primary() {
    const size_t start = scanner_.position();
    ASSIGN_OR_RETURN(Node node, Atom());
    while (!AtBreak() && Sees("[.(")) {
      RETURN_IF_ERROR(CheckHeight(node));
      if (Sees("[")) {
        node = Over(kSubscript, scanner_.position(), std::move(node));
        const absl::Cleanup close = Open();
        RETURN_IF_ERROR(Add(node, Nested(&Parser::Index)));
        RETURN_IF_ERROR(scanner_.Expect("]"));
      } else if (scanner_.Consume(".")) {
        node = Over(kAttribute, scanner_.position(), std::move(node));
        node.word = LeadingName(scanner_.rest());
        if (node.word.empty()) return scanner_.Expected("a name after the dot");
        scanner_.Advance(node.word.size());
      } else {
        const size_t position = IsDottedName(node) ? start : node.position;
        node = Over(kCall, position, std::move(node));
        RETURN_IF_ERROR(Items(node, &Parser::Argument, ")").status());
      }
    }
    return node;
  }

  absl::StatusOr<Node> Atom() {
    const size_t start = scanner_.position();
    const std::string_view rest = scanner_.rest();
    if (Sees("@")) return Resident();
    if (std::optional<Expr> operand = reader_ ? reader_(scanner_) : std::nullopt) {
      if (const auto* mistake = operand->get_if<absl::Status>()) return *mistake;
      return Node{.kind = kOperand, .position = start, .operand = std::move(operand)};
    }
    if (Sees("\"'")) return InQuotes(kString, 0);
    if (Sees("[(")) return Display();
    if (scanner_.Consume("...")) return Node{kName, start, "Ellipsis"};
    if (const size_t digit = Sees(".") ? 1 : 0;
        digit < rest.size() && absl::ascii_isdigit(rest[digit])) {
      ASSIGN_OR_RETURN(const Scalar number, ParseUnsignedNumber(scanner_));
      return Node{.kind = kOperand, .position = start, .operand = number};
    }
    if (const std::string_view advice = AdviceBeforeValue(rest); !advice.empty()) {
      return Mistake(advice);
    }
    if (const std::string_view name = LeadingName(rest); !name.empty()) {
      scanner_.Advance(name.size());
      return Node{kName, start, name};
    }
    if (AtBreak() && Sees("&|^*/%<>.")) return Mistake(kHowToGoOn);
    return scanner_.Expected("a number, a list, @NAME or a function's call");
  }

  // A list, a tuple, or parentheses that only group.
  absl::StatusOr<Node> Display() {
    Node node{Sees("[") ? kList : kTuple, scanner_.position()};
    ASSIGN_OR_RETURN(const bool has_comma,
                     Items(node, &Parser::Expression, node.kind == kList ? "]" : ")"));
    if (node.kind == kList || has_comma || node.parts.empty()) return node;
    return std::move(node.parts[0]);
  }

  // A name may hold dots, so only a call shows that its last part is a method.
  absl::StatusOr<Node> Resident() {
    const size_t start = scanner_.position();
    const std::string_view rest = scanner_.rest().substr(1);
    if (rest.starts_with('"') || rest.starts_with('\'')) return InQuotes(kResident, 1);
    std::string_view name = LeadingResidentName(rest);
    Scanner after = scanner_;
    after.Advance(name.size() + 1);
    const bool is_called = after.rest().starts_with('(') && (open_ > 0 || !after.on_new_line());
    if (is_called) name = name.substr(0, name.rfind('.'));
    if (name.empty()) return Mistake("expected a name after the @");
    scanner_.Advance(name.size() + 1);
    return Node{kResident, start, name};
  }

  // The first quote is `skip` bytes ahead. There are no escapes.
  absl::StatusOr<Node> InQuotes(Node::Kind kind, size_t skip) {
    const size_t start = scanner_.position();
    const std::string_view text = scanner_.rest().substr(skip);
    const size_t close = text.find(text.front(), 1);
    if (close == text.npos) return Mistake("the name has no closing quote");
    if (kind == kString && close > kMaxStringBytes) return Mistake("no option is that long");
    scanner_.Advance(skip + close + 1);
    return Node{
        .kind = kind, .position = start, .word = text.substr(1, close - 1), .is_quoted = true};
  }

  absl::StatusOr<Node> Argument() {
    Node keyword{kKeyword, scanner_.position(), LeadingName(scanner_.rest())};
    Scanner after = scanner_;
    after.Advance(keyword.word.size());
    if (keyword.word.empty() || after.rest().starts_with("==") || !after.Consume("=")) {
      return Expression();
    }
    scanner_ = after;
    RETURN_IF_ERROR(Add(keyword, Expression()));
    return keyword;
  }

  absl::StatusOr<Node> Index() {
    ASSIGN_OR_RETURN(Node index, IndexItem());
    if (Sees(",")) index = StartingWith(kTuple, std::move(index));
    while (scanner_.Consume(",") && !AtIndexEnd()) RETURN_IF_ERROR(Add(index, IndexItem()));
    if (!AtIndexEnd()) return Unexpected("\",\" or the end of the index");
    return index;
  }

  absl::StatusOr<Node> IndexItem() {
    if (AtIndexEnd() || Sees(",")) {
      return scanner_.Expected("an integer, a slice, \"...\", None or an array");
    }
    ASSIGN_OR_RETURN(Node first, Bound());
    if (!scanner_.Consume(":")) return first;
    Node slice = StartingWith(kSlice, std::move(first));
    RETURN_IF_ERROR(Add(slice, Bound()));
    RETURN_IF_ERROR(Add(slice, scanner_.Consume(":") ? Bound() : LeftOut()));
    return slice;
  }

  absl::StatusOr<Node> Bound() { return AtIndexEnd() || Sees(":,") ? LeftOut() : Expression(); }
  Node LeftOut() const { return {kName, scanner_.position(), "None"}; }

  // Adds what stands between the bracket at the cursor and `close`. Returns whether it has a comma.
  absl::StatusOr<bool> Items(Node& node, Reader read, std::string_view close) {
    const absl::Cleanup closed = Open();
    bool has_comma = false;
    while (!scanner_.Consume(close)) {
      RETURN_IF_ERROR(Add(node, Nested(read)));
      if (scanner_.Consume(",")) {
        has_comma = true;
      } else if (!Sees(close)) {
        return Unexpected(close == "]" ? "\",\" or \"]\"" : "\")\"");
      }
    }
    return has_comma;
  }

  // Steps over a bracket, inside which lines do not count, and returns what to do at its end.
  std::function<void()> Open() {
    scanner_.Advance(1);
    ++open_;
    return [this] { --open_; };
  }

  // All recursion but that over precedence goes through here.
  absl::StatusOr<Node> Nested(Reader read) {
    if (nesting_ == kMaxNesting) return TooDeep();
    ++nesting_;
    const absl::Cleanup ascend = [this] { --nesting_; };
    return (this->*read)();
  }

  static Node Over(Node::Kind kind, size_t position, Node first) {
    Node node{.kind = kind, .position = position, .height = first.height + 1};
    node.parts.reserve(2);
    node.parts.push_back(std::move(first));
    return node;
  }

  static Node StartingWith(Node::Kind kind, Node first) {
    const size_t position = first.position;
    return Over(kind, position, std::move(first));
  }

  // Steps over the operator.
  Node Infix(Node left, const Operator& next) {
    Node node = Over(kBinary, scanner_.position(), std::move(left));
    node.binary = &next;
    scanner_.Advance(next.symbol.size());
    return node;
  }

  absl::Status Add(Node& node, absl::StatusOr<Node> part) const {
    RETURN_IF_ERROR(part.status());
    node.height = std::max(node.height, part->height + 1);
    node.parts.push_back(*std::move(part));
    return CheckHeight(node);
  }

  // This bounds the recursion over a tree.
  absl::Status CheckHeight(const Node& node) const {
    if (node.height <= Expr::kMaxDepth) return absl::OkStatus();
    return scanner_.ErrorAt(node.position,
                            Error(Reason::kLimitExceeded, "the expression is more than ",
                                  Expr::kMaxDepth, " operations deep"));
  }

  const Operator* NextOperator() const {
    if (AtBreak() || !Sees("=!<>|^&+-*/%") || !AdviceAfterValue(scanner_.rest()).empty()) {
      return nullptr;
    }
    const auto* found = std::ranges::find_if(kOperators, [this](const Operator& one) {
      return scanner_.rest().starts_with(one.symbol);
    });
    return found == kOperators.end() ? nullptr : found;
  }

  // Whether the operator at the cursor is the start of one such as `+=`.
  bool IsUpdate(const Operator& next) const {
    return next.precedence != kComparison &&
           scanner_.rest().substr(next.symbol.size()).starts_with('=');
  }

  bool Sees(std::string_view characters) const {
    return !scanner_.at_end() && characters.find(scanner_.rest()[0]) != characters.npos;
  }
  bool AtBreak() const { return open_ == 0 && scanner_.on_new_line(); }
  bool AtIndexEnd() const { return scanner_.at_end() || Sees("])"); }
  bool AtStatementEnd() const { return scanner_.at_end() || AtBreak() || Sees(";"); }
  bool IsIndented() const { return scanner_.indent() > indent_; }

  absl::Status Mistake(std::string_view what) const {
    return scanner_.ErrorAt(scanner_.position(), what);
  }

  // Something other than `wanted` follows a value.
  absl::Status Unexpected(std::string_view wanted) const {
    const std::string_view advice = AdviceAfterValue(scanner_.rest());
    return advice.empty() ? scanner_.Expected(wanted) : Mistake(advice);
  }

  absl::Status TooDeep() const {
    const bool is_operand = scanner_.style() == Scanner::Style::kOperand;
    return scanner_.ErrorAt(scanner_.position(),
                            Error(is_operand ? Reason::kInvalidValue : Reason::kLimitExceeded,
                                  "the expression nests more than ", kMaxNesting, " deep"));
  }

  Scanner scanner_;
  const OperandReader& reader_;
  int nesting_ = 0;
  int open_ = 0;       // Brackets.
  size_t indent_ = 0;  // Of the line on which the last statement began.
};

}  // namespace

absl::StatusOr<Node> ReadExpression(Scanner scanner, const OperandReader& reader) {
  return Parser(scanner, reader).WholeExpression();
}

absl::StatusOr<Node> ReadIndex(Scanner scanner, const OperandReader& reader) {
  return Parser(scanner, reader).WholeIndex();
}

absl::StatusOr<std::vector<Statement>> ReadStatements(Scanner scanner,
                                                      const OperandReader& reader) {
  return Parser(scanner, reader).Statements();
}

}  // namespace tensift::language
