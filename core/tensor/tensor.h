#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/buffer.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace tensift {

// A dense row-major array. Copies share the elements.
struct Tensor {
  // Checks the shape and allocates uninitialised elements.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape, Allocator& allocator = Heap());

  // Copies row-major elements; `bytes` must be exactly as long as the dtype and shape say.
  static absl::StatusOr<Tensor> FromBytes(DType dtype, Shape shape,
                                          absl::Span<const std::byte> bytes);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return ElementCount(shape); }

  // The bytes that hold the elements, as in a file or on the wire.
  int64_t byte_size() const { return bit_packed ? CeilDiv(size(), 8) : size() * Width(dtype); }
  // The bytes that `buffer` must have.
  int64_t buffer_size() const { return bit_packed ? CeilDiv(size(), 64) * 8 : byte_size(); }

  // False for a tensor of which only the dtype and shape are known.
  bool has_elements() const { return buffer.size() >= buffer_size(); }

  // The elements of an unpacked tensor in host memory, as a type of the dtype's width.
  template <class T>
  absl::Span<T> elements() const {
    return {buffer.data<T>(), static_cast<size_t>(size())};
  }

  DType dtype = DType::kBool;
  Shape shape;
  Buffer buffer;
  // A bool tensor may hold one bit per element, lowest first, in whole 64-bit words whose spare
  // bits are zero.
  bool bit_packed = false;
};

// Makes a bit-packed tensor whole, once its `byte_size()` bytes have come from elsewhere.
void ClearSpareBits(const Tensor& tensor);

// "float32 (3, 4)"
std::string Describe(const Tensor& tensor);

}  // namespace tensift
