#include "core/language/operators.h"

#include <complex>
#include <utility>

#include "core/base/error.h"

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
  using enum op::Compare::Op;
  if (a.is<Number>() && b.is<Number>() && (IsComplex(a) || IsComplex(b)) && relation != kEqual &&
      relation != kNotEqual) {
    return ObjectOf(Expr(Error(Reason::kWrongDtype, "Python's complex numbers have no order")));
  }
  if (!KnownNumber(a) || !KnownNumber(b)) return ObjectOf(Compare(relation, ToExpr(a), ToExpr(b)));
  return Number{Holds(relation, *KnownNumber(a), *KnownNumber(b))};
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
  if (object.is<RowsOf>() && position) return ObjectOf(ToExpr(object)[*position]);
  return Error(Reason::kWrongDtype, KindName(object), " cannot take that index");
}

}  // namespace tensift::language
