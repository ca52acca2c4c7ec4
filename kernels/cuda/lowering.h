// Chooses the kernels that carry out a primitive.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/kernel.h"
#include "kernels/primitives.h"

namespace tensift::kernels::cuda {

absl::StatusOr<int64_t> ScratchBytesFor(const Primitive& primitive, Driver& driver);

// One kernel or more, in the order to run them. None is empty.
std::vector<Kernel> Lower(const Primitive& primitive, void* scratch);

}  // namespace tensift::kernels::cuda
