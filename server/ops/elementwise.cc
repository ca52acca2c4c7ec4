#include "server/ops/elementwise.h"

#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"

namespace tensift::ops {

absl::Status CheckArity(bool is_unary, const std::optional<Operand>& b) {
  if (is_unary != b.has_value()) return absl::OkStatus();
  return Error(Reason::kInvalidProgram, is_unary ? "this op takes no b" : "this op needs b");
}

absl::StatusOr<Tensor> AsOperand(Context& context, Value value, DType dtype) {
  if (std::holds_alternative<Tensor>(value)) dtype = DTypeOf(value);
  return As(context, std::move(value), dtype);
}

absl::StatusOr<Tensor> Combine(Context& context, kernels::Gate gate, Value a, Value b) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether({{"a", ShapeOf(a)}, {"b", ShapeOf(b)}}));
  ASSIGN_OR_RETURN(const Tensor a_bits, Packed(context, std::move(a)));
  ASSIGN_OR_RETURN(const Tensor b_bits, Packed(context, std::move(b)));
  ASSIGN_OR_RETURN(Tensor out, context.AllocateBits(shape));
  RETURN_IF_ERROR(context.Launch(kernels::Logical{
      gate, BitsOf(a_bits, shape), BitsOf(b_bits, shape), out.buffer.data<uint64_t>()}));
  return out;
}

}  // namespace tensift::ops
