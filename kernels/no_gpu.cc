#include "core/base/error.h"
#include "kernels/gpu.h"

namespace tensift::kernels {

absl::StatusOr<std::vector<std::unique_ptr<Gpu>>> OpenGpus() {
  return Error(Reason::kDeviceUnavailable,
               "this tensiftd was built without CUDA; rebuild it with ./dev build --cuda");
}

}  // namespace tensift::kernels
