// A host tensor's elements as every format holds them: row-major, with a byte for each bool.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/tensor/tensor.h"

namespace tensift {

static_assert(std::endian::native == std::endian::little);

// Supplies exactly the next `bytes` of a file.
using ByteSource = absl::FunctionRef<absl::Status(void* out, int64_t bytes)>;
// Takes the next bytes of a file.
using ByteSink = absl::FunctionRef<absl::Status(std::string_view bytes)>;

inline int64_t BytesInFile(const Tensor& tensor) { return tensor.size() * Width(tensor.dtype); }

absl::Status WriteElements(const Tensor& tensor, ByteSink write);

}  // namespace tensift
