#include "server/ops/convert.h"

#include <utility>

#include "server/ops/axes.h"

namespace tensift::ops {

ShapeSpan ShapeOf(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor ? tensor->shape : ShapeSpan();
}

DType DTypeOf(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor ? tensor->dtype : DefaultDType(std::get<Scalar>(value));
}

DType CommonDType(const Value& a, const Value& b) {
  if (const auto* scalar = std::get_if<Scalar>(&b)) return Promote(DTypeOf(a), *scalar);
  if (const auto* scalar = std::get_if<Scalar>(&a)) return Promote(DTypeOf(b), *scalar);
  return Promote(DTypeOf(a), DTypeOf(b));
}

absl::StatusOr<Tensor> Unpacked(Context& context, Tensor x) {
  if (!x.bit_packed) return x;
  ASSIGN_OR_RETURN(Tensor bytes, context.Allocate(DType::kBool, x.shape));
  RETURN_IF_ERROR(context.Launch(
      kernels::UnpackBits{x.buffer.data<uint64_t>(), x.size(), bytes.buffer.data<uint8_t>()}));
  return bytes;
}

absl::StatusOr<Tensor> Packed(Context& context, Value value) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) {
    ASSIGN_OR_RETURN(value, context.Constant(*scalar, DType::kBool));
  }
  Tensor& x = std::get<Tensor>(value);
  if (x.bit_packed) return std::move(x);
  ASSIGN_OR_RETURN(Tensor bits, context.AllocateBits(x.shape));
  RETURN_IF_ERROR(context.Launch(
      kernels::PackBits{x.dtype, x.buffer.data(), x.size(), bits.buffer.data<uint64_t>()}));
  return bits;
}

absl::StatusOr<Tensor> As(Context& context, Value value, DType dtype) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) return context.Constant(*scalar, dtype);
  ASSIGN_OR_RETURN(Tensor x, Unpacked(context, std::get<Tensor>(std::move(value))));
  if (x.dtype == dtype) return x;
  ASSIGN_OR_RETURN(Tensor cast, context.Allocate(dtype, x.shape));
  RETURN_IF_ERROR(
      context.Launch(kernels::Cast{x.dtype, x.buffer.data(), x.size(), dtype, cast.buffer.data()}));
  return cast;
}

absl::StatusOr<Tensor> Grown(Context& context, Tensor x, const Shape& shape) {
  if (x.size() != ElementCount(shape)) {
    return Copied(context, x, Layout::Broadcast(x.shape, shape));
  }
  x.shape = shape;
  return x;
}

absl::StatusOr<Tensor> Copied(Context& context, const Tensor& x, const Layout& layout) {
  ASSIGN_OR_RETURN(Tensor copy, context.Allocate(x.dtype, ShapeOf(layout)));
  RETURN_IF_ERROR(context.Launch(kernels::Copy{Width(x.dtype),
                                               {x.buffer.data(), layout},
                                               copy.buffer.data(),
                                               Layout::Contiguous(copy.size())}));
  return copy;
}

absl::StatusOr<Tensor> Zeros(Context& context, DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor zero, context.Constant(false, dtype));
  return Grown(context, std::move(zero), shape);
}

kernels::Bits BitsOf(const Tensor& packed, ShapeSpan shape) {
  return {packed.buffer.data<uint64_t>(), Layout::Broadcast(packed.shape, shape)};
}

kernels::TypedSource SourceOf(const Tensor& unpacked, ShapeSpan shape) {
  return {unpacked.dtype, unpacked.buffer.data(), Layout::Broadcast(unpacked.shape, shape)};
}

}  // namespace tensift::ops
