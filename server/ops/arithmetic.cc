// The operations that make new numbers.

#include <utility>

#include "server/ops/axes.h"
#include "server/ops/lower.h"

namespace tensift::ops {
namespace {

absl::StatusOr<DType> ResultDType(const FunctionRow& row, const Argument& a, const Argument& b) {
  const DType dtype = CommonDType(a, b);
  if (KindOf(dtype) == Kind::kComplex) {
    return Error(Reason::kWrongDtype, "a is ", DTypeOf(a), " and b is ", DTypeOf(b),
                 "; arithmetic takes no complex numbers");
  }
  switch (row.rule) {
    case DTypeRule::kPromoted:
      break;
    case DTypeRule::kNoBools:
      if (dtype != DType::kBool) break;
      return Error(Reason::kWrongDtype,
                   "bools can be neither subtracted nor negated; use logical xor or not");
    case DTypeRule::kFloat64:
      return KindOf(dtype) == Kind::kFloat ? dtype : DType::kFloat64;
    case DTypeRule::kSmallestFloat:
      return KindOf(dtype) == Kind::kFloat ? dtype : Promote(dtype, DType::kFloat16);
  }
  return dtype;
}

absl::Status CheckInPlace(const Argument& a, DType dtype, const Shape& shape) {
  if (KindOf(dtype) > KindOf(DTypeOf(a))) {
    return Error(Reason::kWrongDtype, "the result is ", dtype, ", and cannot go in place into ",
                 DTypeOf(a));
  }
  if (ShapeOf(a) != ShapeSpan(shape)) {
    return Error(Reason::kShapeMismatch, "the result has shape ", FormatShape(shape),
                 ", and cannot go in place into shape ", FormatShape(ShapeOf(a)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> Calculate(Context& context, Function function, DType dtype, Argument a,
                                Argument b) {
  ASSIGN_OR_RETURN(const Value x, AsNumber(context, std::move(a), dtype));
  const auto apply = [&]() -> absl::StatusOr<Value> {
    if (RowOf(function).arity == 1) return Apply(context, function, x.type(), {x});
    ASSIGN_OR_RETURN(const Value y, AsNumber(context, std::move(b), dtype));
    return Apply(context, function, x.type(), {x, y});
  };
  ASSIGN_OR_RETURN(Value result, apply());
  return As(context, std::move(result), dtype == DType::kBool ? kBit : Type{dtype});
}

}  // namespace

absl::StatusOr<Value> Lower(const op::Arithmetic& op, Scope& scope, Context& context) {
  const FunctionRow row = RowOf(op.op);
  RETURN_IF_ERROR(CheckArity(row.arity, op.b));
  Argument a = scope.Take(op.a);
  Argument b = op.b ? scope.Take(*op.b) : a;
  ASSIGN_OR_RETURN(const DType dtype, ResultDType(row, a, b));
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  const bool in_place = op.in_place && !(op.numpy_scalars && ShapeOf(a).empty());
  if (in_place) RETURN_IF_ERROR(CheckInPlace(a, dtype, shape));

  const DType wanted = in_place ? DTypeOf(a) : dtype;
  ASSIGN_OR_RETURN(Value result, Calculate(context, op.op, dtype, std::move(a), std::move(b)));
  if (wanted == dtype) return result;
  return As(context, std::move(result), {wanted});
}

absl::StatusOr<Value> Lower(const op::Cast& op, Scope& scope, Context& context) {
  Value x = scope.Take(op.x);
  if (x.dtype() == op.dtype) return x;
  return As(context, std::move(x), {op.dtype});
}

absl::StatusOr<Value> Lower(const op::Full& op, Scope& scope, Context& context) {
  Argument argument = scope.Take(op.value);
  RETURN_IF_ERROR(CheckShape(op.shape));
  RETURN_IF_ERROR(CheckAssignable(ShapeOf(argument), op.shape));
  const DType dtype = op.dtype.value_or(DTypeOf(argument));
  ASSIGN_OR_RETURN(const Value value, As(context, std::move(argument), {dtype}));
  ASSIGN_OR_RETURN(Formula full, Broadcast(context, value, op.shape));
  return Value(std::move(full));
}

}  // namespace tensift::ops
