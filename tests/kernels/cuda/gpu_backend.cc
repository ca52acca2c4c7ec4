#include "kernels/gpu.h"
#include "tests/kernels/backend.h"

namespace tensift {

std::unique_ptr<kernels::Stream> NewTestStream() {
  static const auto gpus = kernels::OpenGpus();
  return gpus.ok() ? gpus->front()->NewStream().value() : nullptr;
}

}  // namespace tensift
