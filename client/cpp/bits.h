// A mask crosses the wire as one bit per element, an eighth of its size in memory.
#pragma once

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tensift {

// Takes an unpacked bool tensor, in which any non-zero byte is true.
absl::StatusOr<Tensor> PackBools(const Tensor& bools);

// Takes a packed tensor, and gives bytes of 0 and 1.
absl::StatusOr<Tensor> UnpackBools(const Tensor& bits, Allocator& allocator);

}  // namespace tensift
