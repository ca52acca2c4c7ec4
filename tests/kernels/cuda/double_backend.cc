#include "tests/kernels/backend.h"
#include "tests/kernels/cuda/gpu_double.h"

namespace tensift {

std::unique_ptr<kernels::Stream> NewTestStream() {
  static const std::unique_ptr<kernels::Gpu> gpu = GpuDouble().Open().value();
  return gpu->NewStream().value();
}

}  // namespace tensift
