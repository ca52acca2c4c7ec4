// NumPy's .npy format, alone in a file or inside an archive.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/files/elements.h"
#include "core/files/files.h"

namespace tensift {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads the array at the start of `size` bytes. Like np.load, it ignores any that follow.
absl::StatusOr<Tensor> ReadNpy(ByteSource read, int64_t size, const ReadOptions& options);

// All that comes before the elements.
std::string NpyPreamble(const Tensor& tensor);

}  // namespace tensift
