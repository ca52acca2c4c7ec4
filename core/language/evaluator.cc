#include "core/language/evaluator.h"

#include <array>
#include <limits>
#include <utility>

#include "core/base/error.h"
#include "core/language/conversion.h"
#include "core/language/operators.h"

namespace tensift::language {
namespace {

// The tensor or the number that an object is or describes, or null.
const Expr* ExprIn(const Object& object) {
  if (const auto* number = object.get_if<Number>()) return &number->value;
  if (const auto* array = object.get_if<ArrayPtr>()) return &(*array)->value;
  if (const auto* of = object.get_if<ShapeOf>()) return &of->x;
  if (const auto* of = object.get_if<RowsOf>()) return &of->x;
  return nullptr;
}

absl::Status NoArithmeticOn(const Object& sequence) {
  return Error(Reason::kWrongDtype, "Python's operators do not work on each element of ",
               KindName(sequence), "; array(...) makes it a tensor");
}

}  // namespace

absl::StatusOr<Object> Evaluator::Evaluate(const Node& node) {
  using enum Node::Kind;
  switch (node.kind) {
    case kOperand:
      return ObjectOf(*node.operand, /*is_no_scalar=*/true);
    case kString:
      return node.word;
    case kResident:
      return At(node, Resident(node.word));
    case kName:
    case kAttribute:
      return EvaluateName(node);
    case kTuple:
    case kList:
      return EvaluateItems(node);
    case kSlice:
      return EvaluateSlice(node);
    case kUnary:
      return EvaluateUnary(node);
    case kBinary:
      return EvaluateBinary(node);
    case kSubscript:
      return EvaluateSubscript(node);
    case kCall:
      return EvaluateCall(node);
    case kKeyword:
      break;
  }
  return Evaluate(node.parts[0]);
}

absl::StatusOr<Expr> Evaluator::EvaluateTensor(const Node& node) {
  ASSIGN_OR_RETURN(const Object object, Evaluate(node));
  ASSIGN_OR_RETURN(const Object tensor, At(node, ObjectOf(ToExpr(object))));
  return ToExpr(tensor);
}

absl::StatusOr<Subscript> Evaluator::EvaluateIndex(const Node& node) {
  Subscript index;
  if (node.kind != Node::Kind::kTuple) {
    ASSIGN_OR_RETURN(const Object object, Evaluate(node));
    absl::StatusOr<Subscript> whole = Subscript::Of(object);
    RETURN_IF_ERROR(Blame(node, whole.status()));
    return whole;
  }
  for (const Node& part : node.parts) {
    ASSIGN_OR_RETURN(const Object object, Evaluate(part));
    absl::StatusOr<IndexItem<Expr>> item = ToIndexItem(object);
    RETURN_IF_ERROR(Blame(part, item.status()));
    index.items.push_back(*std::move(item));
  }
  return index;
}

absl::StatusOr<Object> Evaluator::Variable(std::string_view name) {
  const std::string nearest = NearestValue(name, {});
  if (!nearest.empty()) {
    return Error(Reason::kInvalidProgram, "there is no name ", Quoted(name), nearest);
  }
  return Error(Reason::kInvalidProgram, "expected a number, a list, @NAME or a function's call");
}

std::optional<std::string> Evaluator::LibraryName(const Node& node) const {
  constexpr int kMostParts = 3;
  if (node.kind == Node::Kind::kName && !HasVariable(node.word)) return std::string(node.word);
  if (node.kind != Node::Kind::kAttribute || node.height > kMostParts) return std::nullopt;
  const std::optional<std::string> outer = LibraryName(node.parts[0]);
  const bool is_module =
      outer && (*outer == "np" || *outer == "numpy" || *outer == "linalg" || FindFunction(*outer) ||
                (WithoutModule(*outer) != *outer && !FindConstant(*outer)));
  return is_module ? std::optional(absl::StrCat(*outer, ".", node.word)) : std::nullopt;
}

absl::Status Evaluator::EvaluateArguments(const Node& call, Arguments& arguments) {
  for (const Node& part : absl::MakeConstSpan(call.parts).subspan(1)) {
    ASSIGN_OR_RETURN(Object value, Evaluate(part));
    arguments.Add(part.kind == Node::Kind::kKeyword ? part.word : "", std::move(value));
  }
  return absl::OkStatus();
}

absl::StatusOr<Object> Evaluator::At(const Node& node, absl::StatusOr<Object> result) {
  RETURN_IF_ERROR(Blame(node, result.status()));
  const Expr* value = ExprIn(*result);
  if (value && !value->get_if<Scalar>()) {
    const auto* mistake = value->get_if<absl::Status>();
    RETURN_IF_ERROR(Blame(node, mistake ? *mistake : Made(*value, node.position)));
  }
  return result;
}

absl::Status Evaluator::Blame(const Node& node, const absl::Status& status) const {
  return status.ok() ? status : text_.ErrorAt(node.position, status);
}

absl::StatusOr<Object> Evaluator::EvaluateName(const Node& node) {
  if (const std::optional<std::string> name = LibraryName(node)) {
    if (std::optional<Object> constant = FindConstant(*name)) return *std::move(constant);
    return At(node, Variable(*name));
  }
  if (node.kind == Node::Kind::kName) return At(node, Variable(node.word));
  ASSIGN_OR_RETURN(const Object object, Evaluate(node.parts[0]));
  return At(node, AttributeOf(object, node.word));
}

absl::StatusOr<Object> Evaluator::EvaluateItems(const Node& node) {
  Items list{.is_list = node.kind == Node::Kind::kList};
  list.items.reserve(node.parts.size());
  for (const Node& part : node.parts) {
    ASSIGN_OR_RETURN(list.items.emplace_back(), Evaluate(part));
  }
  return list;
}

absl::StatusOr<Object> Evaluator::EvaluateSlice(const Node& node) {
  ComputedSlice<Expr> slice;
  const std::array known = {&slice.known.start, &slice.known.stop, &slice.known.step};
  for (size_t i = 0; i < known.size(); ++i) {
    ASSIGN_OR_RETURN(const Object bound, Evaluate(node.parts[i]));
    const Scalar* number = KnownNumber(bound);
    if (number && KindOf(DefaultDType(*number)) < Kind::kFloat) {
      *known[i] = KnownInteger(bound).value_or(std::numeric_limits<int64_t>::max());
    } else if (!number && (bound.is<Number>() || bound.is<ArrayPtr>())) {
      slice.computed[i] = ToExpr(bound);
    } else if (!bound.is<None>()) {
      return text_.ErrorAt(node.parts[i].position, "a slice takes only integers and None");
    }
  }
  return slice;
}

absl::StatusOr<Object> Evaluator::EvaluateUnary(const Node& node) {
  ASSIGN_OR_RETURN(Object operand, Evaluate(node.parts[0]));
  if (!is_operand() && IsSequence(operand)) return Blame(node, NoArithmeticOn(operand));
  if (node.word == "~") {
    const Scalar* number = KnownNumber(operand);
    if (!is_operand() && number && std::holds_alternative<bool>(*number)) {
      return text_.ErrorAt(node.position, "in Python ~True is -2; use logical_not");
    }
    return At(node, Calculate(Function::kInvert, operand));
  }
  if (node.word == "-") return At(node, Calculate(Function::kNegative, operand));
  if (!operand.is<Number>()) return At(node, ObjectOf(ToExpr(operand)));
  const Scalar* number = KnownNumber(operand);
  if (number && !std::holds_alternative<bool>(*number)) return operand;
  const Object one = Number{1};  // In Python +True is 1.
  return At(node, InPython(Function::kMultiply, operand, &one));
}

absl::StatusOr<Object> Evaluator::EvaluateBinary(const Node& node) {
  ASSIGN_OR_RETURN(const Object a, Evaluate(node.parts[0]));
  ASSIGN_OR_RETURN(const Object b, Evaluate(node.parts[1]));
  return Operate(node, *node.binary, a, b);
}

absl::StatusOr<Object> Evaluator::Operate(const Node& node, const Operator& binary, const Object& a,
                                          const Object& b) {
  if (!is_operand() && !a.is<ArrayPtr>() && !b.is<ArrayPtr>() && (IsSequence(a) || IsSequence(b))) {
    return Blame(node, NoArithmeticOn(IsSequence(a) ? a : b));
  }
  const auto* function = std::get_if<Function>(&binary.meaning);
  if (function) return At(node, Calculate(*function, a, &b));
  return At(node, Relate(std::get<op::Compare::Op>(binary.meaning), a, b));
}

absl::StatusOr<Object> Evaluator::EvaluateSubscript(const Node& node) {
  ASSIGN_OR_RETURN(Object object, Evaluate(node.parts[0]));
  if (const auto* list = object.get_if<Items>(); is_operand() && list && list->function.empty()) {
    object = ObjectOf(ToExpr(object));
  }
  if (!object.is<ArrayPtr>()) {
    ASSIGN_OR_RETURN(const Object index, Evaluate(node.parts[1]));
    return At(node, ItemOf(object, index));
  }
  ASSIGN_OR_RETURN(const Subscript index, EvaluateIndex(node.parts[1]));
  return At(node, ObjectOf(index.Read(ToExpr(object)), index.keeps_array()));
}

absl::StatusOr<Object> Evaluator::EvaluateCall(const Node& node) {
  const Node& callee = node.parts[0];
  Arguments arguments;
  // A variable hides no function, since it could not be called.
  const std::optional<std::string> function =
      callee.kind == Node::Kind::kName ? std::string(callee.word) : LibraryName(callee);
  if (!function) {
    if (callee.kind != Node::Kind::kAttribute) {
      return text_.ErrorAt(node.position, "only a function or a method can be called");
    }
    ASSIGN_OR_RETURN(Object self, Evaluate(callee.parts[0]));
    arguments.Add("", std::move(self));
  }
  RETURN_IF_ERROR(EvaluateArguments(node, arguments));
  return At(node, function ? CallFunction(*function, arguments)
                           : CallMethod(callee.word, std::move(arguments)));
}

}  // namespace tensift::language
