// The writes in which x and the mask broadcast against each other.

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"

namespace tensift::ops {
namespace {

absl::StatusOr<Tensor> WritableAs(Context& context, Value value, DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor x, As(context, std::move(value), dtype));
  ASSIGN_OR_RETURN(x, Grown(context, std::move(x), shape));
  return context.Writable(std::move(x));
}

// `a` where the mask is true, and `b` elsewhere.
absl::StatusOr<Tensor> Choose(Context& context, Tensor mask, Value a, Value b, DType dtype,
                              const Shape& shape) {
  ASSIGN_OR_RETURN(const Tensor values, As(context, std::move(a), dtype));
  ASSIGN_OR_RETURN(mask, Packed(context, std::move(mask)));
  ASSIGN_OR_RETURN(Tensor out, WritableAs(context, std::move(b), dtype, shape));
  RETURN_IF_ERROR(
      context.Launch(kernels::Blend{Width(dtype),
                                    {values.buffer.data(), Layout::Broadcast(values.shape, shape)},
                                    BitsOf(mask, shape),
                                    out.buffer.data()}));
  return out;
}

}  // namespace

absl::StatusOr<Tensor> Lower(const op::MaskedFill& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  Tensor mask = scope.Take(op.mask);
  Value value = scope.Take(op.value);
  RETURN_IF_ERROR(CheckBoolMask(mask));
  if (!ShapeOf(value).empty()) {
    return Error(Reason::kShapeMismatch, "value has shape ", FormatShape(ShapeOf(value)),
                 " and must be a scalar or 0-d; `where` takes a value that broadcasts");
  }
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"mask", mask.shape}, {"x", x.shape}}));
  const DType dtype = x.dtype;
  return Choose(context, std::move(mask), std::move(value), std::move(x), dtype, shape);
}

absl::StatusOr<Tensor> Lower(const op::MaskedScatter& op, Scope& scope, Context& context) {
  Tensor x = scope.Take(op.x);
  Tensor mask = scope.Take(op.mask);
  Tensor source = scope.Take(op.source);
  RETURN_IF_ERROR(CheckBoolMask(mask));
  if (source.dtype != x.dtype) {
    return Error(Reason::kWrongDtype, "source has dtype ", source.dtype, ", but x has ", x.dtype);
  }
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"mask", mask.shape}, {"x", x.shape}}));

  const int64_t repeats = ElementCount(shape) / std::max<int64_t>(mask.size(), 1);
  ASSIGN_OR_RETURN(const CountedMask counted,
                   Count(context, std::move(mask), source.size() / std::max<int64_t>(repeats, 1)));
  const int64_t needed = counted.trues * repeats;
  if (source.size() < needed) {
    return Error(Reason::kShapeMismatch, "source has ", source.size(), " elements, but ", needed,
                 " are needed: one for each true element of the mask, broadcast to ",
                 FormatShape(shape));
  }
  ASSIGN_OR_RETURN(source, Unpacked(context, std::move(source)));
  ASSIGN_OR_RETURN(Tensor out, WritableAs(context, std::move(x), source.dtype, shape));
  if (needed == 0) return out;
  RETURN_IF_ERROR(context.Launch(kernels::Expand{
      Width(out.dtype), source.buffer.data(),
      counted.Over(Layout::Broadcast(counted.bits.shape, shape)), out.buffer.data()}));
  return out;
}

absl::StatusOr<Tensor> Lower(const op::Where& op, Scope& scope, Context& context) {
  Tensor mask = scope.Take(op.mask);
  Value a = scope.Take(op.a);
  Value b = scope.Take(op.b);
  ASSIGN_OR_RETURN(const Shape shape,
                   BroadcastTogether({{"mask", mask.shape}, {"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  DType dtype = CommonDType(a, b);
  // Two weak integers meet in int64, even if one does not fit it.
  if (std::holds_alternative<Scalar>(a) && std::holds_alternative<Scalar>(b) && IsInteger(dtype)) {
    dtype = DType::kInt64;
  }
  return Choose(context, std::move(mask), std::move(a), std::move(b), dtype, shape);
}

}  // namespace tensift::ops
