// Host tensors for tests of code that stores or carries them unchanged.
#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/base/error.h"
#include "core/tensor/tensor.h"

namespace tensift {

inline std::string_view BytesOf(const Tensor& tensor) {
  return {tensor.buffer.data<char>(), static_cast<size_t>(tensor.byte_size())};
}

// Equal for tensors with the same dtype, shape, packing and bits. An error gives its message.
inline std::string Dump(const absl::StatusOr<Tensor>& tensor) {
  if (!tensor.ok()) return tensor.status().ToString();
  return absl::StrCat(Describe(*tensor), tensor->bit_packed ? " packed " : " ",
                      absl::BytesToHexString(BytesOf(*tensor)));
}

// Arbitrary bits, NaNs with payloads among them. Bools are 0 or 1.
inline Tensor NoiseTensor(DType dtype, Shape shape, unsigned seed = 1) {
  Tensor tensor = Tensor::Allocate(dtype, std::move(shape)).value();
  std::mt19937 random(seed);
  std::generate_n(tensor.buffer.data<uint8_t>(), tensor.byte_size(),
                  [&] { return random() & (dtype == DType::kBool ? 1 : 0xFF); });
  return tensor;
}

inline Tensor PackedCopy(const Tensor& bools) {
  Tensor packed{.shape = bools.shape, .bit_packed = true};
  packed.buffer = Heap().Allocate(packed.buffer_size()).value();
  std::fill_n(packed.buffer.data<uint8_t>(), packed.buffer_size(), 0);
  for (int64_t i = 0, size = bools.size(); i < size; ++i) {
    *packed.buffer.data<uint8_t>(i / 8) |= (*bools.buffer.data<uint8_t>(i) != 0) << i % 8;
  }
  return packed;
}

// Counts what it is asked for, and refuses a buffer of more than `most` bytes.
struct CappedAllocator : Allocator {
  explicit CappedAllocator(int64_t most_bytes) : most(most_bytes) {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    asked += bytes;
    if (bytes > most) return Error(Reason::kMemoryLimit, "no room for ", bytes, " bytes");
    return Heap().Allocate(bytes);
  }

  int64_t most;
  int64_t asked = 0;
};

}  // namespace tensift
