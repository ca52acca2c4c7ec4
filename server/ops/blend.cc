// The writes in which x and the mask broadcast against each other.

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"

namespace tensift::ops {
namespace {

// `x` as elements of `dtype`, broadcast to `shape`. It keeps its patches if it has both already.
absl::StatusOr<Value> Enlarged(Context& context, Argument x, DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(Value value, As(context, std::move(x), {dtype}));
  if (value.shape() == shape) return value;
  ASSIGN_OR_RETURN(Formula grown, Broadcast(context, value, shape));
  return Value(std::move(grown));
}

// `a` where the mask is true, and `b` elsewhere. If b is a whole tensor this is a patch of it,
// which in place touches only what changes.
absl::StatusOr<Value> Choose(Context& context, const Value& mask, Argument a, Argument b,
                             DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(const Value values, As(context, std::move(a), {dtype}));
  ASSIGN_OR_RETURN(const Value x, As(context, std::move(b), {dtype}));
  const Value::State& state = x.state();
  if (x.shape() != shape || state.filter || (state.patches.empty() && !state.formula.is_dense())) {
    ASSIGN_OR_RETURN(const Value bits, As(context, mask, kBit));
    return Apply(context, kernels::Choose{}, {dtype}, {bits, values, x});
  }
  ASSIGN_OR_RETURN(Tensor bits, BitsOf(context, mask));
  ASSIGN_OR_RETURN(Formula grown, Broadcast(context, values, shape));
  Patch::UnderMask where{std::move(bits), Layout::Broadcast(mask.shape(), shape)};
  return Patched(context, x, {Slicing::All(shape), std::move(where), std::move(grown)});
}

}  // namespace

absl::StatusOr<Value> Lower(const op::MaskedFill& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  const Value mask = scope.Take(op.mask);
  Argument value = scope.Take(op.value);
  RETURN_IF_ERROR(CheckBoolMask(mask));
  if (!ShapeOf(value).empty()) {
    return Error(Reason::kShapeMismatch, "value has shape ", FormatShape(ShapeOf(value)),
                 " and must be a scalar or 0-d; `where` takes a value that broadcasts");
  }
  ASSIGN_OR_RETURN(const Shape shape,
                   BroadcastTogether({{"mask", mask.shape()}, {"x", x.shape()}}));
  return Choose(context, mask, std::move(value), x, x.dtype(), shape);
}

absl::StatusOr<Value> Lower(const op::MaskedScatter& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  const Value mask = scope.Take(op.mask);
  const Value source = scope.Take(op.source);
  RETURN_IF_ERROR(CheckBoolMask(mask));
  if (source.dtype() != x.dtype()) {
    return Error(Reason::kWrongDtype, "source has dtype ", source.dtype(), ", but x has ",
                 x.dtype());
  }
  ASSIGN_OR_RETURN(const Shape shape,
                   BroadcastTogether({{"mask", mask.shape()}, {"x", x.shape()}}));

  const int64_t repeats = ElementCount(shape) / std::max<int64_t>(mask.size(), 1);
  ASSIGN_OR_RETURN(const CountedMask counted,
                   Count(context, mask, source.size() / std::max<int64_t>(repeats, 1)));
  const int64_t needed = counted.trues * repeats;
  if (source.size() < needed) {
    return Error(Reason::kShapeMismatch, "source has ", source.size(), " elements, but ", needed,
                 " are needed: one for each true element of the mask, broadcast to ",
                 FormatShape(shape));
  }
  ASSIGN_OR_RETURN(Value grown, Enlarged(context, x, x.dtype(), shape));
  if (needed == 0) return grown;
  ASSIGN_OR_RETURN(Tensor values, DenseAs(context, source, grown.type()));
  Patch::InOrder where{counted, Layout::Broadcast(mask.shape(), shape)};
  return Patched(context, grown,
                 {Slicing::All(shape), std::move(where), Formula(std::move(values))});
}

absl::StatusOr<Value> Lower(const op::Where& op, Scope& scope, Context& context) {
  const Value mask = scope.Take(op.mask);
  Argument a = scope.Take(op.a);
  Argument b = scope.Take(op.b);
  ASSIGN_OR_RETURN(
      const Shape shape,
      BroadcastTogether({{"mask", mask.shape()}, {"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  DType dtype = CommonDType(a, b);
  // Two weak integers meet in int64, even if one does not fit it.
  if (std::holds_alternative<Scalar>(a) && std::holds_alternative<Scalar>(b) && IsInteger(dtype)) {
    dtype = DType::kInt64;
  }
  return Choose(context, mask, std::move(a), std::move(b), dtype, shape);
}

}  // namespace tensift::ops
