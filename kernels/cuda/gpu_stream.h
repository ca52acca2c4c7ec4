// The GPU back end, on any driver.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/cuda/driver.h"
#include "kernels/gpu.h"

namespace tensift::kernels::cuda {

absl::StatusOr<std::unique_ptr<Gpu>> NewGpu(std::unique_ptr<Driver> driver, std::string description,
                                            int64_t memory_bytes);

// Keeps the place of a card that cannot be used, so that the others keep their numbers. Its health
// is `reason` from the start.
std::unique_ptr<Gpu> UnusableGpu(absl::Status reason);

}  // namespace tensift::kernels::cuda
