#include "core/language/conversion.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/language/operators.h"
#include "core/language/subscript.h"
#include "core/program/numpy.h"
#include "core/text/literal.h"

namespace tensift::language {
namespace {

Expr OrMistake(const absl::StatusOr<Tensor>& tensor) {
  return tensor.ok() ? Expr(*tensor) : Expr(tensor.status());
}

// Whether it is made of known numbers alone.
bool IsLiteral(const Object& object) {
  const auto* list = object.get_if<Items>();
  return list ? std::ranges::all_of(list->items, IsLiteral) : KnownNumber(object) != nullptr;
}

// Appends a literal's numbers, and returns its shape.
absl::StatusOr<Shape> Flatten(const Object& literal, std::vector<Scalar>& numbers) {
  Shape first;
  const auto* list = literal.get_if<Items>();
  if (list == nullptr) {
    numbers.push_back(*KnownNumber(literal));
    return first;
  }
  for (const Object& item : list->items) {
    ASSIGN_OR_RETURN(const Shape shape, Flatten(item, numbers));
    if (&item == list->items.data()) first = shape;
    if (shape != first) {
      return Error(Reason::kInvalidValue, "the list is ragged: shape ", FormatShape(first),
                   " is followed by shape ", FormatShape(shape));
    }
  }
  return Concat({std::ssize(list->items)}, first);
}

absl::StatusOr<Tensor> LiteralTensor(const Object& literal, std::optional<DType> dtype) {
  std::vector<Scalar> numbers;
  ASSIGN_OR_RETURN(Shape shape, Flatten(literal, numbers));
  return TensorOf(numbers, std::move(shape), dtype);
}

// Those of the numbers that decide whether all of them fit a dtype. 0 to 127 fit any.
std::vector<Scalar> Extremes(const std::vector<Scalar>& numbers) {
  std::vector<Scalar> extremes;
  if (numbers.empty()) return extremes;
  const auto complex = std::ranges::find(numbers, DType::kComplex128, DefaultDType);
  if (complex != numbers.end()) return {*complex};
  if (std::ranges::any_of(numbers, [](const Scalar& one) { return std::isnan(RealPartOf(one)); })) {
    return {std::nan("")};
  }
  const auto [least, most] = std::ranges::minmax(numbers, {}, RealPartOf<long double>);
  if (RealPartOf(least) < 0) extremes.push_back(least);
  if (RealPartOf(most) > 127) extremes.push_back(most);
  return extremes;
}

// A 0-d tensor of x's dtype. The server refuses a number that does not fit.
Expr ScalarLike(const Expr& x, const Expr& number) {
  return np::full_like(x, number, np::Argument("shape", np::Sequence()));
}

// A literal as one tensor, once it is known to fit x's dtype. Nothing if one dtype cannot hold all
// its numbers exactly.
std::optional<Expr> LiteralFor(const Expr& x, const Object& literal) {
  std::vector<Scalar> numbers;
  absl::StatusOr<Shape> shape = Flatten(literal, numbers);
  if (!shape.ok()) return Expr(shape.status());
  const absl::StatusOr<Tensor> list = TensorOf(numbers, *std::move(shape));
  const auto is_rounded = [](const Scalar& one) {
    return IsInteger(DefaultDType(one)) && RealPartOf(one) != RealPartOf<long double>(one);
  };
  if (list.ok() && !IsInteger(list->dtype) && std::ranges::any_of(numbers, is_rounded)) {
    return std::nullopt;
  }
  const std::vector<Scalar> extremes = Extremes(numbers);
  if (extremes.empty()) return OrMistake(list);
  // The cast depends on each check.
  Expr like = x;
  for (const Scalar& extreme : extremes) like = ScalarLike(like, extreme);
  return CastLike(OrMistake(list), std::move(like));
}

// As in NumPy, each item goes straight to the dtype, and not through one that all have in common.
Expr Stacked(const Items& list, const Object& dtype) {
  if (!list.function.empty()) {
    return Expr(Error(Reason::kInvalidProgram, list.function,
                      " gives a tuple; pick a result with [0] or [1]"));
  }
  // Each item may take a step, and those are counted only once all have been made.
  if (constexpr int64_t kMostItems = 4096; list.weight() > kMostItems) {
    return Expr(Error(Reason::kLimitExceeded, "a list that is computed has more than ", kMostItems,
                      " items"));
  }
  np::Sequence rows;
  rows.reserve(list.items.size());
  for (const Object& item : list.items) rows.push_back(ToItem(item, dtype));
  return np::stack(std::move(rows));
}

Expr WrongKind(std::string_view wanted, const Object& object) {
  return Expr(Error(Reason::kWrongDtype, "expected ", wanted, ", not ", KindName(object)));
}

}  // namespace

Expr ToExpr(const Object& object) {
  if (const auto* number = object.get_if<Number>()) return number->value;
  if (const auto* array = object.get_if<ArrayPtr>()) return (*array)->value;
  if (const auto* of = object.get_if<ShapeOf>()) return Measured(op::Measure::Op::kShape, of->x);
  if (const auto* of = object.get_if<RowsOf>()) return of->x;
  const auto* list = object.get_if<Items>();
  if (list == nullptr) return WrongKind("a tensor or a number", object);
  return IsLiteral(object) ? OrMistake(LiteralTensor(object, std::nullopt))
                           : Stacked(*list, None{});
}

Expr ToArray(const Object& object, const Object& dtype) {
  if (IsSizes(object) && !dtype.is<None>()) {  // They are numbers, so the largest must fit.
    const Expr sizes = ToExpr(object);
    const Number largest = ItemIn(ObjectOf(np::max(sizes, np::Argument("initial", 0))));
    return CastLike(sizes, ToArray(largest, dtype));
  }
  if (const auto* of = dtype.get_if<DTypeOf>()) {
    if (object.is<Number>()) return ScalarLike(of->x, ToExpr(object));
    return CastLike(ToValueFor(of->x, object), of->x);
  }
  std::optional<DType> known;
  if (!dtype.is<None>()) {
    const absl::StatusOr<DType> named = ToDType(dtype);
    if (!named.ok()) return Expr(named.status());
    known = *named;
  }
  if (IsLiteral(object)) return OrMistake(LiteralTensor(object, known));
  if (object.is<Number>()) return Full({}, ToExpr(object), known);
  if (const auto* list = object.get_if<Items>()) return Stacked(*list, dtype);
  return known ? Cast(ToExpr(object), *known) : ToExpr(object);
}

Expr ToItem(const Object& object, const Object& dtype) {
  Expr item = ToArray(object, dtype);
  if (dtype.is<None>() || !object.is<ArrayPtr>() || IsNoScalar(object)) return item;
  return Subscript{}.Write(item, object);
}

Expr ToValueFor(const Expr& x, const Object& object) {
  if (IsSizes(object)) return ToArray(object, DTypeOf{x});
  const auto* list = object.get_if<Items>();
  if (list == nullptr) return ToExpr(object);
  const std::optional<Expr> whole = IsLiteral(object) ? LiteralFor(x, object) : std::nullopt;
  return whole ? *whole : Stacked(*list, DTypeOf{x});
}

absl::StatusOr<DType> ToDType(const Object& object) {
  if (const auto* dtype = object.get_if<DType>()) return *dtype;
  const auto* name = object.get_if<std::string_view>();
  if (const std::optional<DType> dtype = name ? DTypeNamed(*name) : std::nullopt) return *dtype;
  for (const DType dtype : kAllDTypes) {
    if (name && IsNativeToNumpy(dtype) && RowOf(dtype).numpy.code == *name) return dtype;
  }
  return Error(Reason::kWrongDtype, "expected a dtype, such as float32, not ",
               name ? Quoted(*name) : KindName(object));
}

Expr Measured(op::Measure::Op what, Expr x, std::optional<int64_t> axis) {
  return Expr(Expr::Call{op::Measure{.op = what, .axis = axis}, {std::move(x)}});
}

Expr CastLike(Expr x, Expr like) {
  return Expr(Expr::Call{op::Cast{.like = Ref{}}, {std::move(x), std::move(like)}});
}

}  // namespace tensift::language
