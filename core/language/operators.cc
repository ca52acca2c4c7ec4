#include "core/language/operators.h"

#include <complex>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/language/conversion.h"
#include "core/language/subscript.h"
#include "core/program/python_numbers.h"

namespace tensift::language {
namespace {

bool IsComplex(const Object& number) {
  return std::get_if<std::complex<double>>(KnownNumber(number)) != nullptr;
}

bool Holds(op::Compare::Op relation, const Scalar& a, const Scalar& b) {
  using enum op::Compare::Op;
  const auto* z = std::get_if<std::complex<double>>(&a);
  const auto* w = std::get_if<std::complex<double>>(&b);
  const auto x = RealPartOf<long double>(a);
  const auto y = RealPartOf<long double>(b);
  const bool is_equal = x == y && (z ? z->imag() : 0) == (w ? w->imag() : 0);
  if (relation == kEqual || relation == kNotEqual) return is_equal == (relation == kEqual);
  if (is_equal) return relation == kLessEqual || relation == kGreaterEqual;
  return relation == kLess || relation == kLessEqual ? x < y : x > y;
}

}  // namespace

Object Calculate(Function function, const Object& a, const Object* b) {
  const bool of_numbers = a.is<Number>() && (!b || b->is<Number>());
  const bool is_known = KnownNumber(a) && (!b || KnownNumber(*b));
  if (of_numbers && !is_known) return InPython(function, a, b);
  return ObjectOf(Arithmetic(function, ToExpr(a), b ? std::optional(ToExpr(*b)) : std::nullopt));
}

Number InPython(Function function, const Object& a, const Object* b) {
  if (KnownNumber(a) && (!b || KnownNumber(*b))) {
    const absl::StatusOr<Scalar> number =
        FoldOrRefuse(function, *KnownNumber(a), b ? KnownNumber(*b) : nullptr);
    return {number.ok() ? Expr(*number) : Expr(number.status())};
  }
  op::Arithmetic operation{.op = function, .python_numbers = true};
  std::vector<Expr> operands = {ToExpr(a)};
  if (b) {
    operation.b = Ref{};
    operands.push_back(ToExpr(*b));
  }
  return {Expr(Expr::Call{std::move(operation), std::move(operands)})};
}

Object Relate(op::Compare::Op relation, const Object& a, const Object& b) {
  using enum op::Compare::Op;
  if (a.is<Number>() && b.is<Number>() && (IsComplex(a) || IsComplex(b)) && relation != kEqual &&
      relation != kNotEqual) {
    return ObjectOf(Expr(Error(Reason::kWrongDtype, "Python's complex numbers have no order")));
  }
  if (KnownNumber(a) && KnownNumber(b)) {
    return Number{Holds(relation, *KnownNumber(a), *KnownNumber(b))};
  }
  Object mask = ObjectOf(Compare(relation, ToExpr(a), ToExpr(b)));
  return a.is<Number>() && b.is<Number>() ? ItemIn(mask) : mask;
}

absl::StatusOr<Object> ItemOf(const Object& object, const Object& index) {
  const std::optional<int64_t> position = KnownInteger(index);
  if (const auto* list = object.get_if<Items>()) {
    const int64_t size = std::ssize(list->items);
    if (!position) {
      return Error(Reason::kInvalidProgram, KindName(object),
                   " takes one integer as its index; array(...) makes it a tensor");
    }
    if (*position >= -size && *position < size) {
      return list->items[*position < 0 ? *position + size : *position];
    }
    return Error(Reason::kInvalidIndex, "index ", *position, " is out of range for ",
                 KindName(object), " of ", size);
  }
  const auto* shape = object.get_if<ShapeOf>();
  if (shape && position) return Number{Measured(op::Measure::Op::kSize, shape->x, position)};
  if (IsSequence(object) && (position || index.is<ComputedSlice<Expr>>())) {
    ASSIGN_OR_RETURN(const IndexItem<Expr> item, ToIndexItem(position ? Number{*position} : index));
    const Expr part = ToExpr(object)[item];
    if (!position) return RowsOf{part, IsSizes(object)};
    return IsSizes(object) ? ItemIn(ObjectOf(part)) : ObjectOf(part);
  }
  return Error(Reason::kWrongDtype, KindName(object), " cannot take that index");
}

}  // namespace tensift::language
