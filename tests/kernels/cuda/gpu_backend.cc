// The GPU that $TENSIFT_TEST_GPU numbers, or else the first.
#include <cstdlib>
#include <iostream>

#include "absl/strings/numbers.h"
#include "core/base/error.h"
#include "kernels/gpu.h"
#include "tests/kernels/backend.h"

namespace tensift {
namespace {

absl::StatusOr<std::unique_ptr<kernels::Stream>> NewStream() {
  // Never destroyed: by then CUDA may have shut down.
  static const auto& gpus = *new auto(kernels::OpenGpus());
  if (TENSIFT_MAY_SKIP && ReasonOf(gpus.status()) == Reason::kDeviceUnavailable) return nullptr;
  RETURN_IF_ERROR(gpus.status());
  const char* const text = std::getenv("TENSIFT_TEST_GPU");
  size_t ordinal = 0;
  if (text && (!absl::SimpleAtoi(text, &ordinal) || ordinal >= gpus->size())) {
    return Error(Reason::kInvalidValue, "TENSIFT_TEST_GPU must be below ", gpus->size());
  }
  RETURN_IF_ERROR((*gpus)[ordinal]->health());
  return (*gpus)[ordinal]->NewStream();
}

}  // namespace

// Ends the program if the GPU is lost, so that the test which lost it is the last to fail.
std::unique_ptr<kernels::Stream> NewTestStream() {
  absl::StatusOr<std::unique_ptr<kernels::Stream>> stream = NewStream();
  if (stream.ok()) return *std::move(stream);
  std::cout << "No more tests can run: " << stream.status().message() << '\n' << std::flush;
  std::_Exit(1);
}

}  // namespace tensift
