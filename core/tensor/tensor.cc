#include "core/tensor/tensor.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/base/error.h"

namespace tensift {

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Shape shape, Allocator& allocator) {
  RETURN_IF_ERROR(CheckShape(shape));
  Tensor tensor{dtype, std::move(shape)};
  ASSIGN_OR_RETURN(tensor.buffer, allocator.Allocate(tensor.buffer_size()));
  return tensor;
}

absl::StatusOr<Tensor> Tensor::FromBytes(DType dtype, Shape shape,
                                         absl::Span<const std::byte> bytes) {
  RETURN_IF_ERROR(CheckShape(shape));
  Tensor tensor{dtype, std::move(shape)};
  if (std::ssize(bytes) != tensor.byte_size()) {
    return Error(Reason::kInvalidTensor, Describe(tensor), " takes ", tensor.byte_size(),
                 " bytes, not ", bytes.size());
  }
  ASSIGN_OR_RETURN(tensor.buffer, Heap().Allocate(tensor.buffer_size()));
  std::ranges::copy(bytes, tensor.buffer.data());
  return tensor;
}

void ClearSpareBits(const Tensor& tensor) {
  const int64_t end = tensor.byte_size();
  std::fill_n(tensor.buffer.data(end), tensor.buffer_size() - end, std::byte{});
  if (const int64_t used = tensor.size() % 8; used != 0) {
    *tensor.buffer.data<uint8_t>(end - 1) &= (1 << used) - 1;
  }
}

std::string Describe(const Tensor& tensor) {
  return absl::StrCat(tensor.dtype, " ", FormatShape(tensor.shape));
}

}  // namespace tensift
