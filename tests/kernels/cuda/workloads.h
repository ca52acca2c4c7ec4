// One piece of work for each kernel, on float32, with masks half true. A card times them, and the
// PTX runner counts their instructions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/cuda/kernel.h"
#include "kernels/stream.h"

namespace tensift::kernels {

struct Workload {
  std::string name;
  // The fewest that a card's memory must move: whole sectors of 32 bytes, each once either way.
  double bytes;
  // The share of a device copy's rate at which it should move them, or zero.
  double target;
  int64_t elements;
  std::vector<cuda::Kernel> kernels;
};

struct Workloads {
  std::vector<Workload> all;
  std::vector<Buffer> buffers;  // That they use.
};

// On tensors of about `size` elements, which is a power of two from 2^16 on. The stream is idle
// afterwards, and its card is the current device.
absl::StatusOr<Workloads> MakeWorkloads(Stream& stream, int64_t size);

// `size` bools on the device, of which about `percent` in a hundred are true.
absl::StatusOr<Buffer> RandomFlags(Stream& stream, int64_t size, int percent);

// Such as "CompressUnder<BoxedMask>".
std::string NameOf(const cuda::Kernel& kernel);

}  // namespace tensift::kernels
