#include "server/ops/context.h"

#include <array>

#include "core/base/overloaded.h"

namespace tensift::ops {
namespace {

absl::StatusOr<Tensor> WithNewBuffer(Tensor header, Allocator& allocator) {
  if (absl::Status status = CheckShape(header.shape); !status.ok()) {
    const bool too_deep = header.rank() > kMaxRank;
    return Error(too_deep ? Reason::kInvalidIndex : Reason::kMemoryLimit,
                 "the result cannot be held: ", status.message());
  }
  header.buffer = {};
  if (header.size() == 0) return header;
  ASSIGN_OR_RETURN(header.buffer, allocator.Allocate(header.buffer_size()));
  return header;
}

}  // namespace

absl::StatusOr<Tensor> Context::Allocate(DType dtype, Shape shape) {
  return WithNewBuffer({dtype, std::move(shape)}, device_);
}

absl::StatusOr<Tensor> Context::AllocateBits(Shape shape) {
  return WithNewBuffer({.shape = std::move(shape), .bit_packed = true}, device_);
}

absl::StatusOr<Tensor> Context::Constant(const Scalar& scalar, DType dtype) {
  std::array<std::byte, 16> element{};
  RETURN_IF_ERROR(StoreScalar(scalar, dtype, element.data()));
  ASSIGN_OR_RETURN(Tensor constant, Allocate(dtype, {}));
  stream_.Upload(element.data(), constant.buffer.data(), Width(dtype));
  return constant;
}

absl::StatusOr<Tensor> Context::Upload(Tensor tensor) {
  if (shares_host_memory() || tensor.size() == 0) return tensor;
  ASSIGN_OR_RETURN(Tensor copy, WithNewBuffer(tensor, device_));
  stream_.Upload(tensor.buffer.data(), copy.buffer.data(), tensor.buffer_size());
  return copy;
}

absl::StatusOr<Tensor> Context::Download(Tensor tensor) {
  if (shares_host_memory() || tensor.size() == 0) return tensor;
  ASSIGN_OR_RETURN(Tensor copy, WithNewBuffer(tensor, host_));
  stream_.Download(tensor.buffer.data(), copy.buffer.data(), tensor.buffer_size());
  return copy;
}

absl::Status Context::Launch(const kernels::Primitive& primitive) {
  if (PositionCount(primitive) == 0) return absl::OkStatus();
  Buffer scratch;
  if (const int64_t bytes = stream_.ScratchBytes(primitive); bytes > 0) {
    ASSIGN_OR_RETURN(scratch, device_.Allocate(bytes));
  }
  stream_.Launch(primitive, scratch.data());
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Context::Read(const int64_t* number, int64_t /*guess*/) {
  int64_t value = 0;
  stream_.Download(number, &value, sizeof value);
  RETURN_IF_ERROR(WaitMidway());
  return value;
}

absl::StatusOr<Tensor> Context::Writable(Tensor x) {
  const int64_t handles = x.buffer.handles();
  if (handles <= 1) return x;
  if (handles == 2 && lender_) {
    ASSIGN_OR_RETURN(const bool lent, lender_(x.buffer));
    if (lent) return x;
  }
  ASSIGN_OR_RETURN(Tensor copy, Allocate(x.dtype, x.shape));
  const Layout run = Layout::Contiguous(x.size());
  RETURN_IF_ERROR(
      Launch(kernels::Copy{Width(x.dtype), {x.buffer.data(), run}, copy.buffer.data(), run}));
  return copy;
}

int64_t PositionCount(const kernels::Primitive& primitive) {
  return std::visit(Overloaded{
                        [](const kernels::Positions& p) { return p.layout.size(); },
                        [](const kernels::Compress& p) { return p.x.layout.size(); },
                        [](const kernels::Expand& p) { return p.mask.bits.layout.size(); },
                        [](const kernels::Blend& p) { return p.mask.layout.size(); },
                        [](const kernels::Copy& p) { return p.to_layout.size(); },
                        [](const kernels::IndexOffsets& p) { return p.index.layout.size(); },
                        [](const kernels::Gather& p) { return p.picks.size(); },
                        [](const kernels::Scatter& p) { return p.picks.size(); },
                        [](const kernels::SumBlocks& p) { return p.kept.size() * p.summed.size(); },
                        [](const kernels::Compare& p) { return p.a.layout.size(); },
                        [](const kernels::Logical& p) { return p.a.layout.size(); },
                        [](const kernels::Arithmetic& p) { return p.a.layout.size(); },
                        [](const auto& p) { return p.size; },
                    },
                    primitive);
}

}  // namespace tensift::ops
