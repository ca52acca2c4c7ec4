// The operations that make new numbers.

#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/elementwise.h"
#include "server/ops/lower.h"

namespace tensift::ops {
namespace {

using kernels::Function;

Function FunctionOf(op::Arithmetic::Op op) {
  using enum op::Arithmetic::Op;
  switch (op) {  // clang-format off
    case kAdd: return Function::kAdd;
    case kSubtract: return Function::kSubtract;
    case kMultiply: return Function::kMultiply;
    case kDivide: return Function::kDivide;
    case kNegative: return Function::kNegative;
    case kAbs: break;
  }  // clang-format on
  return Function::kAbs;
}

absl::StatusOr<DType> ResultDType(Function function, const Value& a, const Value& b) {
  const DType dtype = CommonDType(a, b);
  if (KindOf(dtype) == Kind::kComplex) {
    return Error(Reason::kWrongDtype, "a is ", DTypeOf(a), " and b is ", DTypeOf(b),
                 "; arithmetic takes no complex numbers");
  }
  if (dtype == DType::kBool &&
      (function == Function::kSubtract || function == Function::kNegative)) {
    return Error(Reason::kWrongDtype,
                 "bools can be neither subtracted nor negated; use logical xor or not");
  }
  return function == Function::kDivide && KindOf(dtype) < Kind::kFloat ? DType::kFloat64 : dtype;
}

absl::Status CheckInPlace(const Value& a, DType dtype, const Shape& shape) {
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

absl::StatusOr<Tensor> Calculate(Context& context, Function function, Value a, Value b, DType dtype,
                                 const Shape& shape) {
  if (dtype == DType::kBool) {
    const auto gate = function == Function::kAdd ? kernels::Gate::kOr : kernels::Gate::kAnd;
    return Combine(context, gate, std::move(a), std::move(b));
  }
  ASSIGN_OR_RETURN(const Tensor x, AsOperand(context, std::move(a), dtype));
  ASSIGN_OR_RETURN(const Tensor y, AsOperand(context, std::move(b), dtype));
  ASSIGN_OR_RETURN(Tensor out, context.Allocate(dtype, shape));
  const DType working = IsInteger(dtype) ? dtype : Promote(dtype, DType::kFloat32);
  RETURN_IF_ERROR(context.Launch(kernels::Arithmetic{
      function, working, SourceOf(x, shape), SourceOf(y, shape), dtype, out.buffer.data()}));
  return out;
}

}  // namespace

absl::StatusOr<Tensor> Lower(const op::Arithmetic& op, Scope& scope, Context& context) {
  const Function function = FunctionOf(op.op);
  RETURN_IF_ERROR(CheckArity(function == Function::kNegative || function == Function::kAbs, op.b));
  Value a = scope.Take(op.a);
  Value b = op.b ? scope.Take(*op.b) : a;
  ASSIGN_OR_RETURN(const DType dtype, ResultDType(function, a, b));
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  const bool in_place = op.in_place && !(op.numpy_scalars && ShapeOf(a).empty());
  if (in_place) RETURN_IF_ERROR(CheckInPlace(a, dtype, shape));

  const DType wanted = in_place ? DTypeOf(a) : dtype;
  ASSIGN_OR_RETURN(Tensor out,
                   Calculate(context, function, std::move(a), std::move(b), dtype, shape));
  if (wanted == dtype) return out;
  return As(context, std::move(out), wanted);
}

absl::StatusOr<Tensor> Lower(const op::Cast& op, Scope& scope, Context& context) {
  return As(context, scope.Take(op.x), op.dtype);
}

absl::StatusOr<Tensor> Lower(const op::Full& op, Scope& scope, Context& context) {
  Value value = scope.Take(op.value);
  RETURN_IF_ERROR(CheckShape(op.shape));
  RETURN_IF_ERROR(BroadcastValue(ShapeOf(value), op.shape).status());
  const DType dtype = op.dtype.value_or(DTypeOf(value));
  ASSIGN_OR_RETURN(Tensor x, As(context, std::move(value), dtype));
  return Grown(context, std::move(x), op.shape);
}

}  // namespace tensift::ops
