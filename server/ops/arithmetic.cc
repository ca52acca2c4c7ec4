// The operations that make new numbers.

#include <string>
#include <string_view>
#include <utility>

#include "core/program/python_numbers.h"
#include "server/ops/axes.h"
#include "server/ops/lower.h"
#include "server/ops/numbers.h"
#include "server/ops/term.h"

namespace tensift::ops {
namespace {

// A weak number stays so.
DType SmallestFloatFor(const Argument& a, const Argument& b) {
  const auto as_float = [](const Argument& one) {
    const DType dtype = DTypeOf(one);
    return KindOf(dtype) == Kind::kFloat ? dtype : Promote(dtype, DType::kFloat16);
  };
  const bool is_weak = std::holds_alternative<Scalar>(a) || std::holds_alternative<Scalar>(b);
  if (!is_weak) return Promote(as_float(a), as_float(b));
  return Promote(CommonDType(a, b), DType::kFloat16);
}

// The dtype in which the function works.
absl::StatusOr<DType> WorkingDType(Function function, const Argument& a, const Argument& b) {
  const FunctionRow& row = RowOf(function);
  const DType dtype = CommonDType(a, b);
  const Kind kind = KindOf(dtype);
  const auto refusal = [&](std::string_view what) {
    const std::string second = row.arity == 2 ? absl::StrCat(" and b is ", DTypeOf(b)) : "";
    return Error(Reason::kWrongDtype, "a is ", DTypeOf(a), second, "; ", row.name, " takes ", what);
  };
  if (kind == Kind::kComplex && !row.takes_complex && function != Function::kAbs) {
    return refusal("no complex numbers");
  }
  switch (row.rule) {
    case DTypeRule::kPromoted:
      break;
    case DTypeRule::kNoBools:
      if (dtype == DType::kBool) return refusal("no bools; use logical xor or not, or cast them");
      break;
    case DTypeRule::kBitwise:
    case DTypeRule::kShift:
      if (kind >= Kind::kFloat) {
        return refusal(
            "bools, or integers that one dtype holds; to combine masks, compare first, "
            "as in (x > 0) & (x < 5)");
      }
      if (row.rule == DTypeRule::kBitwise) break;
      [[fallthrough]];
    case DTypeRule::kBoolsAsInt8:
      return dtype == DType::kBool ? DType::kInt8 : dtype;
    case DTypeRule::kFloat64:
      return kind >= Kind::kFloat ? dtype : DType::kFloat64;
    case DTypeRule::kSmallestFloat:
      return kind == Kind::kFloat ? dtype : SmallestFloatFor(a, b);
  }
  return dtype;
}

absl::Status CheckInPlace(const Tensor& target, const Value& result) {
  if (KindOf(result.dtype()) > KindOf(target.dtype)) {
    return Error(Reason::kWrongDtype, "the result is ", result.dtype(),
                 ", and cannot go in place into ", target.dtype);
  }
  if (target.shape != result.shape()) {
    return Error(Reason::kShapeMismatch, "the result has shape ", FormatShape(result.shape()),
                 ", and cannot go in place into shape ", FormatShape(target.shape));
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> CalculateIn(Context& context, Function function, DType dtype, Argument a,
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

// Masks stay bits. Inverting is xor with true.
absl::StatusOr<Value> CombineMasks(Context& context, Function function, Argument a, Argument b) {
  using kernels::Gate;
  if (function == Function::kInvert) b = Scalar(true);
  const Gate gate = function == Function::kBitwiseAnd  ? Gate::kAnd
                    : function == Function::kBitwiseOr ? Gate::kOr
                                                       : Gate::kXor;
  ASSIGN_OR_RETURN(const Value x, As(context, std::move(a), kBit));
  ASSIGN_OR_RETURN(const Value y, As(context, std::move(b), kBit));
  return Apply(context, gate, kBit, {x, y});
}

absl::Status CheckExponents(Context& context, const Argument& exponents) {
  bool any_negative = false;
  if (const auto* scalar = std::get_if<Scalar>(&exponents)) {
    any_negative = std::holds_alternative<int64_t>(*scalar) && std::get<int64_t>(*scalar) < 0;
  } else if (KindOf(DTypeOf(exponents)) == Kind::kSigned) {
    ASSIGN_OR_RETURN(any_negative, (Term(context, std::get<Value>(exponents)) < 0).HasAny());
  }
  if (!any_negative) return absl::OkStatus();
  return Error(Reason::kInvalidValue, "integers cannot be raised to a negative power; cast them");
}

// As in NumPy, the powers 2, 0.5 and -1 are the exact functions that they stand for.
absl::StatusOr<Value> Power(Context& context, DType dtype, Argument a, Argument b, bool is_empty) {
  const auto* exponent = std::get_if<Scalar>(&b);
  const auto is = [&](double number) {
    return exponent && (*exponent == Scalar(number) ||
                        (number != 0.5 && *exponent == Scalar(static_cast<int64_t>(number))));
  };
  if (is(2)) return CalculateIn(context, Function::kMultiply, dtype, a, a);
  if (KindOf(dtype) == Kind::kFloat) {
    if (is(0.5)) return CalculateIn(context, Function::kSqrt, dtype, a, a);
    if (is(-1)) return CalculateIn(context, Function::kDivide, dtype, Scalar(1.0), std::move(a));
  }
  if (std::holds_alternative<Scalar>(a)) {  // As in NumPy, one that does not fit is refused first.
    ASSIGN_OR_RETURN(a, As(context, std::move(a), {dtype}));
  }
  if (KindOf(dtype) == Kind::kSigned && !is_empty) RETURN_IF_ERROR(CheckExponents(context, b));
  return CalculateIn(context, Function::kPower, dtype, std::move(a), std::move(b));
}

// NumPy's `item()`.
absl::StatusOr<Scalar> PythonNumber(Context& context, const Argument& argument) {
  const auto* tensor = std::get_if<Value>(&argument);
  if (tensor == nullptr) return std::get<Scalar>(argument);
  if (tensor->size() != 1 || KindOf(tensor->dtype()) == Kind::kComplex) {
    return Error(Reason::kWrongDtype, tensor->dtype(), " ", FormatShape(tensor->shape()),
                 " cannot become a number, as only one real element can");
  }
  ASSIGN_OR_RETURN(const Scalar number, ReadScalar(context, *tensor, Decides::kAnyShape));
  return tensor->dtype() == DType::kBool ? IsTrue(number) : number;
}

}  // namespace

absl::StatusOr<Value> Calculate(Context& context, Function function, Argument a, Argument b) {
  if (RowOf(function).arity == 1) b = a;
  ASSIGN_OR_RETURN(const DType dtype, WorkingDType(function, a, b));
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  if (dtype == DType::kBool && RowOf(function).rule == DTypeRule::kBitwise) {
    return CombineMasks(context, function, std::move(a), std::move(b));
  }
  if (function == Function::kPower) {
    return Power(context, dtype, std::move(a), std::move(b), ElementCount(shape) == 0);
  }
  if (function == Function::kAbs && KindOf(dtype) == Kind::kComplex) {
    ASSIGN_OR_RETURN(const Value z, As(context, std::move(a), {dtype}));
    ASSIGN_OR_RETURN(a, PartOf(context, z, 0));
    ASSIGN_OR_RETURN(b, PartOf(context, z, 1));
    return Calculate(context, Function::kHypot, std::move(a), std::move(b));
  }
  return CalculateIn(context, function, dtype, std::move(a), std::move(b));
}

absl::StatusOr<Value> Lower(const op::Arithmetic& op, Scope& scope, Context& context) {
  RETURN_IF_ERROR(CheckArity(RowOf(op.op).arity, op.b));
  Argument a = scope.Take(op.a);
  Argument b = op.b ? scope.Take(*op.b) : Scalar();
  if (op.python_numbers) {
    ASSIGN_OR_RETURN(const Scalar x, PythonNumber(context, a));
    ASSIGN_OR_RETURN(const Scalar y, PythonNumber(context, b));
    ASSIGN_OR_RETURN(const Scalar number, FoldOrRefuse(op.op, x, op.b ? &y : nullptr));
    scope.SetWeak(number);
    return As(context, number, {DefaultDType(number)});
  }
  const Tensor target{DTypeOf(a), {ShapeOf(a).begin(), ShapeOf(a).end()}};
  ASSIGN_OR_RETURN(Value result, Calculate(context, op.op, std::move(a), std::move(b)));
  if (!op.in_place || (op.numpy_scalars && target.shape.empty())) return result;
  RETURN_IF_ERROR(CheckInPlace(target, result));
  if (result.dtype() == target.dtype) return result;
  return As(context, std::move(result), {target.dtype});
}

absl::StatusOr<Value> Lower(const op::Cast& op, Scope& scope, Context& context) {
  Value x = scope.Take(op.x);
  if (op.dtype && op.like) return Error(Reason::kInvalidProgram, "give dtype or like, not both");
  if (!op.dtype && !op.like) return Error(Reason::kWrongDtype, "the dtype is not set");
  const DType dtype = op.dtype ? *op.dtype : scope.Take(*op.like).dtype();
  if (x.dtype() == dtype) return x;
  return As(context, std::move(x), {dtype});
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
