#include "core/language/operators.h"

#include <algorithm>
#include <complex>
#include <utility>

#include "core/base/error.h"

namespace tensift::language {
namespace {

absl::StatusOr<bool> Holds(op::Compare::Op relation, const Scalar& a, const Scalar& b) {
  using enum op::Compare::Op;
  const auto* z = std::get_if<std::complex<double>>(&a);
  const auto* w = std::get_if<std::complex<double>>(&b);
  const auto x = RealPartOf<long double>(a);
  const auto y = RealPartOf<long double>(b);
  const bool is_equal = x == y && (z ? z->imag() : 0) == (w ? w->imag() : 0);
  if (relation == kEqual || relation == kNotEqual) return is_equal == (relation == kEqual);
  if (z || w) return Error(Reason::kWrongDtype, "Python's complex numbers have no order");
  if (is_equal) return relation == kLessEqual || relation == kGreaterEqual;
  return relation == kLess || relation == kLessEqual ? x < y : x > y;
}

}  // namespace

Object Calculate(Function function, const Object& a, const Object* b) {
  const bool of_numbers = a.is<Number>() && (!b || b->is<Number>());
  const bool is_known = KnownNumber(a) && (!b || KnownNumber(*b));
  std::optional<Expr> right;
  if (b) right = ToExpr(*b);
  if (!of_numbers || is_known) return ObjectOf(Arithmetic(function, ToExpr(a), std::move(right)));
  Expr::Call call{op::Arithmetic{.op = function,
                                 .b = b ? std::optional<Operand>(Ref{}) : std::nullopt,
                                 .python_numbers = true},
                  {ToExpr(a)}};
  if (b) call.operands.push_back(*std::move(right));
  return Number{Expr(std::move(call))};
}

Object Relate(op::Compare::Op relation, const Object& a, const Object& b) {
  if (!KnownNumber(a) || !KnownNumber(b)) return ObjectOf(Compare(relation, ToExpr(a), ToExpr(b)));
  const absl::StatusOr<bool> holds = Holds(relation, *KnownNumber(a), *KnownNumber(b));
  return Number{holds.ok() ? Expr(*holds) : Expr(holds.status())};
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
  if (const auto* of = object.get_if<ShapeOf>()) {
    if (position) return Number{Measured(op::Measure::Op::kSize, of->x, position)};
    return Error(Reason::kInvalidProgram,
                 "a shape takes one integer as its index; array(...) makes it a tensor");
  }
  if (object.is<CoordinatesOf>() && position) return ObjectOf(ToExpr(object)[*position], true);
  return Error(Reason::kWrongDtype, KindName(object), " cannot take that index");
}

bool KeepsArray(const Index<Expr>& index) {
  return std::ranges::any_of(index, [](const IndexItem<Expr>& item) {
    return !std::holds_alternative<int64_t>(item) && !std::holds_alternative<Expr>(item);
  });
}

Expr Assigned(const Expr& x, const Index<Expr>& index, const Object& value) {
  Expr changed = SetItem(x, index, ToValueFor(x, value));
  const auto* array = value.get_if<ArrayPtr>();
  if (!array || (*array)->is_no_scalar || !changed.get_if<Expr::Call>()) return changed;
  Expr::Call call = *changed.get_if<Expr::Call>();
  std::get<op::SetItem>(call.operation).numpy_scalars = true;
  return Expr(std::move(call));
}

}  // namespace tensift::language
