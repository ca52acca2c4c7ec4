// The operations that make masks.

#include <array>
#include <limits>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/elementwise.h"
#include "server/ops/lower.h"

namespace tensift::ops {
namespace {

using kernels::Gate;
using kernels::Relation;
using kernels::TypedSource;

absl::StatusOr<Tensor> Uniform(Context& context, bool truth, const Shape& shape) {
  ASSIGN_OR_RETURN(const Tensor bit, Packed(context, Scalar(truth)));
  ASSIGN_OR_RETURN(Tensor out, context.AllocateBits(shape));
  const kernels::Bits bits = BitsOf(bit, shape);
  RETURN_IF_ERROR(
      context.Launch(kernels::Logical{Gate::kOr, bits, bits, out.buffer.data<uint64_t>()}));
  return out;
}

// Compares in `dtype`, or in a wider one that orders its values alike. `a` gives the shape.
absl::StatusOr<Tensor> Relate(Context& context, Relation relation, DType dtype,
                              const TypedSource& a, const TypedSource& b) {
  if (dtype == DType::kBool) dtype = DType::kUInt8;
  if (KindOf(dtype) == Kind::kFloat) dtype = Promote(dtype, DType::kFloat32);
  ASSIGN_OR_RETURN(Tensor out, context.AllocateBits(ShapeOf(a.layout)));
  RETURN_IF_ERROR(
      context.Launch(kernels::Compare{relation, dtype, a, b, out.buffer.data<uint64_t>()}));
  return out;
}

// No dtype holds both uint64 and a signed integer. Compare as unsigned, then overrule the result
// where the signed side is negative.
absl::StatusOr<Tensor> RelateMixedSigns(Context& context, Relation relation, const TypedSource& a,
                                        const TypedSource& b) {
  const bool a_is_signed = a.dtype != DType::kUInt64;
  const TypedSource& with_sign = a_is_signed ? a : b;
  const DType dtype = with_sign.dtype;
  ASSIGN_OR_RETURN(const Tensor constant, context.Constant(false, dtype));
  const TypedSource zero = SourceOf(constant, ShapeOf(a.layout));
  const bool holds_if_negative =
      a_is_signed ? kernels::Holds(relation, -1, 0) : kernels::Holds(relation, 0, -1);

  ASSIGN_OR_RETURN(Tensor wrapped, Relate(context, relation, DType::kUInt64, a, b));
  ASSIGN_OR_RETURN(Tensor sign,
                   holds_if_negative
                       ? Relate(context, Relation::kLess, dtype, with_sign, zero)
                       : Relate(context, Relation::kLessEqual, dtype, zero, with_sign));
  return Combine(context, holds_if_negative ? Gate::kOr : Gate::kAnd, std::move(wrapped),
                 std::move(sign));
}

// -1 or 1 for an integer scalar below or above every value of `dtype`, and otherwise 0.
int SideOfRange(const Value& value, DType dtype) {
  const auto* scalar = std::get_if<Scalar>(&value);
  std::array<std::byte, 16> element{};
  if (!scalar || !IsInteger(dtype) || StoreScalar(*scalar, dtype, element.data()).ok()) return 0;
  const auto* integer = std::get_if<int64_t>(scalar);
  return integer && *integer < 0 ? -1 : 1;
}

absl::StatusOr<Tensor> RelateValues(Context& context, Relation relation, Value a, Value b,
                                    const Shape& shape) {
  const DType dtype = CommonDType(a, b);
  const int a_side = SideOfRange(a, dtype);
  const int b_side = SideOfRange(b, dtype);
  if (a_side != b_side) return Uniform(context, kernels::Holds(relation, a_side, b_side), shape);

  ASSIGN_OR_RETURN(const Tensor x, AsOperand(context, std::move(a), dtype));
  ASSIGN_OR_RETURN(const Tensor y, AsOperand(context, std::move(b), dtype));
  if (IsInteger(x.dtype) && IsInteger(y.dtype) && !IsInteger(dtype)) {
    return RelateMixedSigns(context, relation, SourceOf(x, shape), SourceOf(y, shape));
  }
  return Relate(context, relation, dtype, SourceOf(x, shape), SourceOf(y, shape));
}

// -inf < x < inf
absl::StatusOr<Tensor> Finite(Context& context, const TypedSource& x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Shape shape = ShapeOf(x.layout);
  ASSIGN_OR_RETURN(const Tensor low, context.Constant(-kInfinity, x.dtype));
  ASSIGN_OR_RETURN(const Tensor high, context.Constant(kInfinity, x.dtype));
  ASSIGN_OR_RETURN(Tensor above,
                   Relate(context, Relation::kLess, x.dtype, SourceOf(low, shape), x));
  ASSIGN_OR_RETURN(Tensor below,
                   Relate(context, Relation::kLess, x.dtype, x, SourceOf(high, shape)));
  return Combine(context, Gate::kAnd, std::move(above), std::move(below));
}

}  // namespace

absl::StatusOr<Tensor> Lower(const op::Compare& op, Scope& scope, Context& context) {
  using enum op::Compare::Op;
  Value a = scope.Take(op.a);
  Value b = scope.Take(op.b);
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  if (op.op == kGreater || op.op == kGreaterEqual) std::swap(a, b);
  Relation relation = Relation::kLessEqual;
  if (op.op == kEqual) relation = Relation::kEqual;
  if (op.op == kNotEqual) relation = Relation::kNotEqual;
  if (op.op == kLess || op.op == kGreater) relation = Relation::kLess;
  return RelateValues(context, relation, std::move(a), std::move(b), shape);
}

absl::StatusOr<Tensor> Lower(const op::Logical& op, Scope& scope, Context& context) {
  using enum op::Logical::Op;
  RETURN_IF_ERROR(CheckArity(op.op == kNot, op.b));
  Gate gate = Gate::kXor;
  if (op.op == kAnd) gate = Gate::kAnd;
  if (op.op == kOr) gate = Gate::kOr;
  Value a = scope.Take(op.a);
  Value b = scope.Take(op.b.value_or(Scalar(true)));
  for (const DType dtype : {DTypeOf(a), DTypeOf(b)}) {
    if (!op.bools_only || dtype == DType::kBool) continue;
    return Error(Reason::kWrongDtype, "&, |, ^ and ~ work on masks, not on the bits of ", dtype,
                 "; compare first, as in (x > 0) & (x < 5)");
  }
  return Combine(context, gate, std::move(a), std::move(b));
}

absl::StatusOr<Tensor> Lower(const op::IsNan& op, Scope& scope, Context& context) {
  const Tensor x = scope.Take(op.x);
  if (KindOf(x.dtype) < Kind::kFloat) return Uniform(context, false, x.shape);
  const TypedSource source = SourceOf(x, x.shape);
  return Relate(context, Relation::kNotEqual, x.dtype, source, source);
}

absl::StatusOr<Tensor> Lower(const op::IsFinite& op, Scope& scope, Context& context) {
  const Tensor x = scope.Take(op.x);
  if (KindOf(x.dtype) < Kind::kFloat) return Uniform(context, true, x.shape);
  TypedSource source = SourceOf(x, x.shape);
  if (KindOf(x.dtype) == Kind::kFloat) return Finite(context, source);

  source.dtype = PartDType(x.dtype);
  for (Axis& axis : source.layout.axes) axis.stride *= 2;
  ASSIGN_OR_RETURN(Tensor real, Finite(context, source));
  source.layout.offset = 1;
  ASSIGN_OR_RETURN(Tensor imaginary, Finite(context, source));
  return Combine(context, Gate::kAnd, std::move(real), std::move(imaginary));
}

}  // namespace tensift::ops
