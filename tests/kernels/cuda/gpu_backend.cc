// The GPU that $TENSIFT_TEST_GPU numbers, or else the first.
#include <cstdlib>

#include "gtest/gtest.h"
#include "kernels/gpu.h"
#include "tests/kernels/backend.h"

namespace tensift {

std::unique_ptr<kernels::Stream> NewTestStream() {
  // Never destroyed: by then CUDA may have shut down.
  static const auto& gpus = *new auto(kernels::OpenGpus());
  if (!gpus.ok()) {
    EXPECT_TRUE(TENSIFT_MAY_SKIP) << gpus.status();
    return nullptr;
  }
  const char* const ordinal = std::getenv("TENSIFT_TEST_GPU");
  return gpus->at(ordinal ? std::stoi(ordinal) : 0)->NewStream().value();
}

}  // namespace tensift
