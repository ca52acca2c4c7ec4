#include "server/ops/context.h"

#include <algorithm>
#include <variant>

#include "core/base/overloaded.h"

namespace tensift::ops {
namespace {

absl::StatusOr<Tensor> WithNewBuffer(Tensor header, Allocator& allocator) {
  header.buffer = {};
  if (header.size() == 0) return header;
  ASSIGN_OR_RETURN(header.buffer, allocator.Allocate(header.buffer_size()));
  return header;
}

double BytesOf(kernels::Type type) { return type.is_bit ? 1.0 / 8 : Width(type.dtype); }

// A Read or a store goes to memory. The other instructions stay in the cache, and count for less.
double BytesEach(const kernels::Tape& tape) {
  double bytes = BytesOf(tape.back().type);
  for (const auto& [action, type, operands] : tape) {
    const bool reads = std::holds_alternative<kernels::Read>(action);
    bytes += BytesOf(type) * (reads ? 1 : kernels::EffortOf(action, type) / 4);
  }
  return bytes;
}

// A sort takes about as long as this many passes over its keys, and a selection as this many.
constexpr double kPassesInASort = 24;
constexpr double kPassesInASelection = 6;

}  // namespace

absl::StatusOr<Tensor> Context::Allocate(kernels::Type type, Shape shape) {
  return WithNewBuffer({type.dtype, std::move(shape), {}, type.is_bit}, device_);
}

absl::StatusOr<Tensor> Context::Constant(DType dtype, const void* elements, Shape shape) {
  ASSIGN_OR_RETURN(Tensor constant, Allocate({dtype}, std::move(shape)));
  if (constant.size() > 0) stream_.Upload(elements, constant.buffer.data(), constant.byte_size());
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
  Download(tensor, copy.buffer);
  return copy;
}

void Context::Download(const Tensor& tensor, const Buffer& host) {
  stream_.Download(tensor.buffer.data(), host.data(), tensor.buffer_size());
}

absl::Status Context::Launch(const kernels::Primitive& primitive) {
  if (CostOf(primitive).positions == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Buffer scratch, Prepare(primitive));
  stream_.Launch(primitive, scratch.data());
  return absl::OkStatus();
}

absl::StatusOr<Buffer> Context::Prepare(const kernels::Primitive& primitive) {
  work_bytes_ += CostOf(primitive).bytes();
  const int64_t bytes = stream_.ScratchBytes(primitive);
  return bytes > 0 ? device_.Allocate(bytes) : Buffer();
}

absl::StatusOr<int64_t> Context::Read(const int64_t* number, int64_t /*guess*/,
                                      Decides /*decides*/) {
  int64_t value = 0;
  stream_.Download(number, &value, sizeof value);
  RETURN_IF_ERROR(stream_.WaitMidway());
  return value;
}

Cost CostOf(const kernels::Primitive& primitive) {
  const auto cost = [](int64_t positions, double bytes) { return Cost{positions, bytes}; };
  const Overloaded of{
      [=](const kernels::PackBits& p) { return cost(p.size, Width(p.dtype)); },
      [=](const kernels::UnpackBits& p) { return cost(p.size, 1); },
      [=](const kernels::CountBits& p) { return cost(p.size, BytesOf(kernels::kBit)); },
      [=](const kernels::Positions& p) { return cost(p.layout.size(), sizeof *p.out); },
      [=](const kernels::Compress& p) { return cost(p.x.layout.size(), p.width); },
      [=](const kernels::Expand& p) { return cost(p.mask.bits.layout.size(), p.width); },
      [=](const kernels::Blend& p) { return cost(p.mask.layout.size(), p.width); },
      [=](const kernels::Copy& p) { return cost(p.to_layout.size(), p.width); },
      [=](const kernels::IndexOffsets& p) {
        return cost(p.index.layout.size(), sizeof *p.offsets);
      },
      [=](const kernels::Gather& p) { return cost(p.picks.size(), p.width); },
      [=](const kernels::Scatter& p) { return cost(p.picks.size(), p.width); },
      [=](const kernels::SumBlocks& p) {
        return cost(p.kept.size() * p.summed.size(), Width(p.dtype));
      },
      [=](const kernels::Evaluate& p) { return cost(p.out_layout.size(), BytesEach(p.tape)); },
      [=](const kernels::Reduce& p) { return cost(p.extent.size(), BytesEach(p.tape)); },
      [=](const kernels::Scan& p) { return cost(p.extent.size(), 2 * Width(p.dtype)); },
      [=](const kernels::Sort& p) {
        const double passes = p.ranks.empty() ? kPassesInASort : kPassesInASelection;
        return cost(p.rows * p.length, passes * p.width);
      },
      [=](const kernels::Accumulate& p) {
        return cost(p.size, BytesEach(p.cells) + BytesEach(p.values));
      },
  };
  return std::visit(of, primitive);
}

}  // namespace tensift::ops
