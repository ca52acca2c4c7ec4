// The parts of gpu_benchmark. Each prints its figures, on float32 tensors of `size` elements. A
// missed target is printed as MISSED, and is no error.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "kernels/stream.h"

namespace tensift::kernels {

// Each kernel by the device's clock, beside a device-to-device copy. Each of `tunings` adds a
// column.
absl::Status TimeKernels(Stream& stream, int64_t size, std::span<const std::string_view> tunings);

// Uploads, downloads and the fetch of one number, by the host's clock.
absl::Status TimeTransfers(Stream& stream, int64_t size);

// Select and assign from a mask of bools, with every allocation and wait, by the host's clock.
// `torch_seconds` are torch.masked_select's at each density, or none.
absl::Status TimeWholeSteps(Stream& stream, int64_t size,
                            std::span<const std::string_view> torch_seconds);

}  // namespace tensift::kernels
