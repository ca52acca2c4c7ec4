// The operations that make masks.

#include <array>
#include <limits>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/lower.h"
#include "server/ops/numbers.h"
#include "server/ops/term.h"

namespace tensift::ops {
namespace {

using kernels::Gate;
using kernels::Relation;

absl::StatusOr<Value> Uniform(bool truth, const Shape& shape) {
  ASSIGN_OR_RETURN(const Formula bit, Formula::Of(truth, kBit));
  return Value(bit.Broadcast(shape));
}

absl::StatusOr<Value> Relate(Context& context, Relation relation, DType dtype, Argument a,
                             Argument b) {
  ASSIGN_OR_RETURN(const Value x, AsNumber(context, std::move(a), dtype));
  ASSIGN_OR_RETURN(const Value y, AsNumber(context, std::move(b), dtype));
  return Apply(context, relation, kBit, {x, y});
}

// No dtype holds both uint64 and a signed integer. Compare as unsigned, then overrule the result
// where the signed side is negative.
absl::StatusOr<Value> RelateMixedSigns(Context& context, Relation relation, const Argument& a,
                                       const Argument& b) {
  const bool a_is_signed = DTypeOf(a) != DType::kUInt64;
  const Argument& with_sign = a_is_signed ? a : b;
  const DType dtype = DTypeOf(with_sign);
  const Scalar zero = false;
  const bool holds_if_negative =
      a_is_signed ? kernels::Holds(relation, -1, 0) : kernels::Holds(relation, 0, -1);

  ASSIGN_OR_RETURN(const Value wrapped, Relate(context, relation, DType::kUInt64, a, b));
  ASSIGN_OR_RETURN(const Value sign,
                   holds_if_negative
                       ? Relate(context, Relation::kLess, dtype, with_sign, zero)
                       : Relate(context, Relation::kLessEqual, dtype, zero, with_sign));
  return Apply(context, holds_if_negative ? Gate::kOr : Gate::kAnd, kBit, {wrapped, sign});
}

// -1 or 1 for an integer scalar below or above every value of `dtype`, and otherwise 0.
int SideOfRange(const Argument& argument, DType dtype) {
  const auto* scalar = std::get_if<Scalar>(&argument);
  std::array<std::byte, 16> element{};
  if (!scalar || !IsInteger(dtype) || StoreScalar(*scalar, dtype, element.data()).ok()) return 0;
  const auto* integer = std::get_if<int64_t>(scalar);
  return integer && *integer < 0 ? -1 : 1;
}

// The relation, and whether it takes the operands in the other order.
std::pair<Relation, bool> RelationOf(op::Compare::Op op) {
  using enum op::Compare::Op;
  switch (op) {  // clang-format off
    case kEqual: return {Relation::kEqual, false};
    case kNotEqual: return {Relation::kNotEqual, false};
    case kLess: return {Relation::kLess, false};
    case kLessEqual: return {Relation::kLessEqual, false};
    case kGreater: return {Relation::kLess, true};
    case kGreaterEqual: break;
  }  // clang-format on
  return {Relation::kLessEqual, true};
}

// Not is xor with true.
Gate GateOf(op::Logical::Op op) {
  using enum op::Logical::Op;
  switch (op) {  // clang-format off
    case kAnd: return Gate::kAnd;
    case kOr: return Gate::kOr;
    case kXor: case kNot: break;
  }  // clang-format on
  return Gate::kXor;
}

// abs(x) < inf
absl::StatusOr<Value> Finite(Context& context, const Value& x) {
  ASSIGN_OR_RETURN(const Value number, AsNumber(context, x, x.dtype()));
  ASSIGN_OR_RETURN(const Value size, Apply(context, Function::kAbs, number.type(), {number}));
  return Relate(context, Relation::kLess, size.dtype(), size,
                Scalar(std::numeric_limits<double>::infinity()));
}

}  // namespace

absl::StatusOr<Value> Compare(Context& context, op::Compare::Op op, Argument a, Argument b) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  const auto [relation, swapped] = RelationOf(op);
  if (swapped) std::swap(a, b);

  const DType dtype = CommonDType(a, b);
  const int a_side = SideOfRange(a, dtype);
  const int b_side = SideOfRange(b, dtype);
  if (a_side != b_side) return Uniform(kernels::Holds(relation, a_side, b_side), shape);
  if (IsInteger(DTypeOf(a)) && IsInteger(DTypeOf(b)) && !IsInteger(dtype)) {
    return RelateMixedSigns(context, relation, a, b);
  }
  return Relate(context, relation, dtype, std::move(a), std::move(b));
}

absl::StatusOr<Value> Lower(const op::Compare& op, Scope& scope, Context& context) {
  Argument a = scope.Take(op.a);
  return Compare(context, op.op, std::move(a), scope.Take(op.b));
}

absl::StatusOr<Value> Lower(const op::Logical& op, Scope& scope, Context& context) {
  RETURN_IF_ERROR(CheckArity(op.op == op::Logical::Op::kNot ? 1 : 2, op.b));
  Argument a = scope.Take(op.a);
  Argument b = scope.Take(op.b.value_or(Scalar(true)));
  for (const DType dtype : {DTypeOf(a), DTypeOf(b)}) {
    if (!op.bools_only || dtype == DType::kBool) continue;
    return Error(Reason::kWrongDtype, "with bools_only this works on masks, not on the bits of ",
                 dtype, "; compare first, as in (x > 0) & (x < 5)");
  }
  RETURN_IF_ERROR(BroadcastTogether({{"a", ShapeOf(a)}, {"b", ShapeOf(b)}}).status());
  ASSIGN_OR_RETURN(const Value x, As(context, std::move(a), kBit));
  ASSIGN_OR_RETURN(const Value y, As(context, std::move(b), kBit));
  return Apply(context, GateOf(op.op), kBit, {x, y});
}

absl::StatusOr<Value> IsNan(Context& context, const Value& x) {
  if (KindOf(x.dtype()) < Kind::kFloat) return Uniform(false, x.shape());
  return Relate(context, Relation::kNotEqual, x.dtype(), x, x);
}

absl::StatusOr<Value> IsFinite(Context& context, const Value& x) {
  if (KindOf(x.dtype()) < Kind::kFloat) return Uniform(true, x.shape());
  if (KindOf(x.dtype()) == Kind::kFloat) return Finite(context, x);
  const Term z(context, x);
  return (IsFinite(z.Part(0)) & IsFinite(z.Part(1))).value();
}

absl::StatusOr<Value> Lower(const op::IsNan& op, Scope& scope, Context& context) {
  return IsNan(context, scope.Take(op.x));
}

absl::StatusOr<Value> Lower(const op::IsFinite& op, Scope& scope, Context& context) {
  return IsFinite(context, scope.Take(op.x));
}

}  // namespace tensift::ops
