#include "core/language/interpreter.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/language/conversion.h"
#include "core/language/evaluator.h"
#include "core/language/operators.h"
#include "core/language/residents.h"
#include "core/language/words.h"
#include "core/program/name_hint.h"

namespace tensift::language {
namespace {

// `a = (a, a)` doubles a tuple, so each use of a variable counts its items against this.
constexpr int64_t kMaxItemsInUses = 1 << 16;

class Interpreter : public Evaluator {
 public:
  Interpreter(std::string_view source, const ProgramText& text, Program start, const Limits& limits)
      : Evaluator(Scanner(source, Scanner::Style::kLines)),
        text_(text),
        limits_(limits),
        places_(PlacesIn(source)),
        listed_(start.outputs),
        builder_(std::move(start)),
        residents_(text) {}

  absl::StatusOr<Program> Run(absl::Span<const Statement> statements) && {
    for (const std::string& name : builder_.given_names()) {
      if (text_.parameters.contains(name)) {
        return Error(Reason::kInvalidProgram, "the parameter ", Quoted(name),
                     " has the name of an input or a step");
      }
      if (!IsVariableName(name)) continue;
      variables_.emplace(name, ObjectOf(builder_.Given(name), /*is_no_scalar=*/true));
    }
    std::optional<Object> last;
    for (const Statement& statement : statements) {
      last.reset();  // Or it would count as a name of its array.
      place_ = places_[statement.position];
      ASSIGN_OR_RETURN(last, Execute(statement));
    }
    if (!last && listed_.empty() && !residents_.any_is_written()) {
      return Error(
          Reason::kInvalidProgram,
          "the text has no result and writes no resident tensor; end it with an "
          "expression, or assign to @NAME[...] itself, since what an index gives is a copy");
    }
    Outputs outputs;
    if (last) RETURN_IF_ERROR(Blame(statements.back().value, AddResults(*last, outputs)));
    for (const Output& output : listed_) {
      if (!HasVariable(output.name) ||
          std::ranges::count(outputs, output.name, &Outputs::value_type::first) > 0) {
        continue;
      }
      ASSIGN_OR_RETURN(Object value, Variable(output.name));
      outputs.emplace_back(output.name, std::move(value));
    }
    for (const auto& [name, object] : outputs) builder_.Output(ToExpr(object), name);
    RETURN_IF_ERROR(residents_.Write(builder_));
    if (!statements.empty()) RETURN_IF_ERROR(Blame(statements.back().value, CheckSteps()));
    return std::move(builder_).Build();
  }

 private:
  using enum Node::Kind;
  using Outputs = std::vector<std::pair<std::string, Object>>;

  bool HasVariable(std::string_view name) const override {
    return variables_.contains(name) || text_.parameters.contains(name);
  }

  absl::StatusOr<Object> Variable(std::string_view name) override {
    if (const auto found = variables_.find(name); found != variables_.end()) {
      RETURN_IF_ERROR(Use(found->second));
      return found->second;
    }
    if (const auto found = text_.parameters.find(name); found != text_.parameters.end()) {
      if (const auto* number = std::get_if<Scalar>(&found->second)) return Number{*number};
      return Resident(std::get<std::string>(found->second));
    }
    std::vector<std::string_view> names;
    names.reserve(variables_.size() + text_.parameters.size());
    for (const auto& [own, value] : variables_) names.push_back(own);
    for (const auto& [own, value] : text_.parameters) names.push_back(own);
    std::string hint = NearestValue(name, std::move(names));
    if (hint.empty() && IsVariableName(name)) hint = "; a resident tensor's name needs an @";
    return Error(Reason::kInvalidProgram, "there is no name ", Quoted(name), hint);
  }

  absl::Status Use(const Object& object) {
    if (const auto* list = object.get_if<Items>()) items_used_ += list->weight();
    if (items_used_ <= kMaxItemsInUses) return absl::OkStatus();
    return Error(Reason::kLimitExceeded, "the uses of lists and tuples have more than ",
                 kMaxItemsInUses, " items together; array(...) makes a list a tensor");
  }

  Object Resident(std::string_view name) override { return residents_.Find(name); }

  // So a statement whose value nothing uses is checked too, as Python would run it.
  absl::Status Made(const Expr& value, size_t position) override {
    builder_.SetPlace(places_[position]);
    builder_.Compute(value);
    return CheckSteps();
  }

  absl::Status CheckSteps() const {
    if (builder_.step_count() <= limits_.max_steps) return absl::OkStatus();
    return Error(Reason::kLimitExceeded, "the text makes more than ", limits_.max_steps,
                 " steps, which is the limit, by --max-steps");
  }

  absl::Status AddResults(const Object& last, Outputs& outputs) const {
    const auto* tuple = last.get_if<Items>();
    const bool is_several = tuple && !tuple->is_list && !tuple->items.empty();
    if (is_several && std::ssize(tuple->items) > limits_.max_operands) {
      return Error(Reason::kLimitExceeded, "the text has more than ", limits_.max_operands,
                   " results, which is the limit, by --max-operands");
    }
    for (const Object& result :
         is_several ? absl::MakeConstSpan(tuple->items) : absl::MakeConstSpan(&last, 1)) {
      const Expr value = ToExpr(result);
      if (const auto* mistake = value.get_if<absl::Status>()) return *mistake;
      std::string name(kDefaultResultName);
      if (is_several) absl::StrAppend(&name, "_", &result - tuple->items.data());
      outputs.emplace_back(std::move(name), ObjectOf(value));
    }
    return absl::OkStatus();
  }

  // Returns its value, if it is an expression.
  absl::StatusOr<std::optional<Object>> Execute(const Statement& statement) {
    if (statement.update) {
      RETURN_IF_ERROR(Update(statement.targets[0], *statement.update, statement.value));
      return std::nullopt;
    }
    if (statement.targets.empty() && statement.value.kind == kCall) {
      ASSIGN_OR_RETURN(const bool is_done, CallInPlace(statement.value));
      if (is_done) return std::nullopt;
    }
    ASSIGN_OR_RETURN(Object value, Evaluate(statement.value));
    if (statement.targets.empty()) return std::optional(std::move(value));
    for (const Node& target : statement.targets) RETURN_IF_ERROR(Assign(target, value));
    return std::nullopt;
  }

  absl::Status Assign(const Node& target, const Object& value) {
    // Each target of `a = b = [...]` uses the list.
    RETURN_IF_ERROR(Blame(target, Use(value)));
    if (target.kind == kName) return Blame(target, Bind(target.word, value));
    if (target.kind == kResident) {
      if (!target.is_quoted && !TrailingAttribute(target.word).empty()) {
        return Blame(
            target, Error(Reason::kInvalidProgram,
                          "an attribute cannot be assigned to; if that is all one name, quote it"));
      }
      ASSIGN_OR_RETURN(const Object tensor, At(target, ObjectOf(ToArray(value))));
      return Blame(target, residents_.Replace(target.word, ToExpr(tensor), place_));
    }
    if (target.kind == kTuple || target.kind == kList) return AssignEach(target, value);
    if (target.kind != kSubscript) return Blame(target, NotATarget());
    ASSIGN_OR_RETURN(const ArrayPtr array, ArrayToChange(target.parts[0]));
    ASSIGN_OR_RETURN(const Subscript index, EvaluateIndex(target.parts[1]));
    return Change(target, *array, index.Write(array->value, value));
  }

  // `a, b = value`
  absl::Status AssignEach(const Node& targets, const Object& value) {
    const int64_t count = std::ssize(targets.parts);
    const auto* list = value.get_if<Items>();
    if (value.is<Number>() || (list && std::ssize(list->items) != count)) {
      return Blame(targets, Error(Reason::kInvalidValue, "there are ",
                                  list ? list->items.size() : 1, " values for ", count, " names"));
    }
    // Only the server knows the length of anything else.
    const Object rows = IsSequence(value) ? value : RowsOf{ToExpr(value)};
    if (!list) {
      const op::Measure length{.op = op::Measure::Op::kSize, .axis = 0, .names = count};
      RETURN_IF_ERROR(At(targets, Number{Expr(Expr::Call{length, {ToExpr(rows)}})}).status());
    }
    for (int64_t i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(const Object item, ItemOf(rows, Number{i}));
      RETURN_IF_ERROR(Assign(targets.parts[i], item));
    }
    return absl::OkStatus();
  }

  absl::Status Bind(std::string_view name, Object value) {
    if (!IsVariableName(name)) return NotATarget();
    const auto parameter = text_.parameters.find(name);
    if (text_.writes && parameter != text_.parameters.end() &&
        std::holds_alternative<std::string>(parameter->second)) {
      return Error(Reason::kInvalidProgram, "this would not write the resident tensor that ", name,
                   " stands for; assign to ", name, "[...], or use another name");
    }
    variables_.insert_or_assign(std::string(name), std::move(value));
    return absl::OkStatus();
  }

  // `target += operand`
  absl::Status Update(const Node& target, Function function, const Node& operand) {
    if (target.kind == kSubscript) {
      ASSIGN_OR_RETURN(const ArrayPtr array, ArrayToChange(target.parts[0]));
      ASSIGN_OR_RETURN(const Subscript index, EvaluateIndex(target.parts[1]));
      ASSIGN_OR_RETURN(const Expr b, EvaluateTensor(operand));
      const bool is_array = index.keeps_array();
      const Expr item = InPlace(function, index.Read(array->value), b, !is_array);
      return Change(target, *array, index.Write(array->value, ObjectOf(item, is_array)));
    }
    ASSIGN_OR_RETURN(const Object old, Evaluate(target));
    if (target.kind == kName && old.is<Number>()) {
      ASSIGN_OR_RETURN(const Object b, Evaluate(operand));
      ASSIGN_OR_RETURN(Object value, Operate(target, {.meaning = function}, old, b));
      return Blame(target, Bind(target.word, std::move(value)));
    }
    RETURN_IF_ERROR(CheckChangeable(target, old));
    ASSIGN_OR_RETURN(const Expr b, EvaluateTensor(operand));
    const ArrayPtr& array = std::get<ArrayPtr>(old);
    // NumPy would change an array for every name that has it, and a scalar for this one alone.
    if (!array->is_no_scalar && HasAnotherName(array)) {
      return Blame(target,
                   Error(Reason::kInvalidProgram, "another name has the value of ", target.word,
                         " too; give that one a copy(), or assign to ", target.word, "[...]"));
    }
    return Change(target, *array, InPlace(function, array->value, b, !array->is_no_scalar));
  }

  // Between statements only variables hold an array, so it has one name if its handles are that
  // variable's and the caller's.
  static bool HasAnotherName(const ArrayPtr& array) { return array.use_count() > 2; }

  // Runs `np.add.at(x, ...)`, `x.sort()` or a relative. Returns false for any other call.
  absl::StatusOr<bool> CallInPlace(const Node& call) {
    const Node& callee = call.parts[0];
    if (callee.kind != kAttribute || !ChangesItsTensor(callee.word)) return false;
    const std::optional<std::string> function = LibraryName(callee);
    if (function.has_value() != (callee.word == "at") || (function && call.parts.size() < 2)) {
      return false;
    }
    const Node& target = function ? call.parts[1] : callee.parts[0];
    ASSIGN_OR_RETURN(const ArrayPtr array, ArrayToChange(target));
    Arguments arguments;
    if (!function) arguments.Add("", array);
    RETURN_IF_ERROR(EvaluateArguments(call, arguments));
    if (callee.word != "append") {
      RETURN_IF_ERROR(
          Change(call, *array, ChangedBy(function.value_or(std::string(callee.word)), arguments)));
      return true;
    }
    if (!array->resident || arguments.values.size() != 2 || !arguments.keywords[1].empty()) {
      return Blame(call,
                   Error(Reason::kInvalidProgram,
                         "only a resident tensor has append, which takes its rows by position"));
    }
    RETURN_IF_ERROR(Blame(call, residents_.Append(*array, arguments.values[1], place_)));
    return true;
  }

  absl::StatusOr<ArrayPtr> ArrayToChange(const Node& target) {
    // An append must not compute the rows that it has already.
    if (target.kind == kResident) return residents_.Find(target.word);
    ASSIGN_OR_RETURN(const Object object, target.kind == kName && HasVariable(target.word)
                                              ? Variable(target.word)
                                              : Evaluate(target));
    RETURN_IF_ERROR(CheckChangeable(target, object));
    return std::get<ArrayPtr>(object);
  }

  absl::Status CheckChangeable(const Node& target, const Object& object) const {
    if (target.kind != kName && target.kind != kResident) return Blame(target, NotATarget());
    if (const auto* array = object.get_if<ArrayPtr>()) {
      if (!(*array)->may_be_another) return absl::OkStatus();
      return Blame(
          target, Error(Reason::kInvalidProgram, "asarray may or may not have copied ", target.word,
                        "; change the tensor itself, or make a copy with array"));
    }
    return Blame(target, Error(Reason::kWrongDtype, target.word, " is ", KindName(object),
                               ", which cannot be changed; array(...) makes a tensor"));
  }

  absl::Status Change(const Node& where, Array& array, const Expr& value) {
    RETURN_IF_ERROR(At(where, ObjectOf(value)).status());
    return Blame(where, residents_.Change(array, value, place_));
  }

  static absl::Status NotATarget() {
    return Error(
        Reason::kInvalidProgram,
        "expected a name or @NAME to change, with at most one index, as in x[i, j]; anything "
        "else is a copy, so give it a name, change that and assign it back");
  }

  const ProgramText& text_;
  const Limits& limits_;
  const std::vector<TextPlace> places_;  // By position.
  const std::vector<Output> listed_;
  ProgramBuilder builder_;
  Residents residents_;
  std::map<std::string, Object, std::less<>> variables_;
  int64_t items_used_ = 0;
  TextPlace place_;  // Of the statement.
};

}  // namespace

absl::StatusOr<Program> Interpret(absl::Span<const Statement> statements, std::string_view source,
                                  const ProgramText& text, Program program, const Limits& limits) {
  return Interpreter(source, text, std::move(program), limits).Run(statements);
}

}  // namespace tensift::language
