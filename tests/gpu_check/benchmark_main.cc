#include <cstdio>
#include <iostream>
#include <memory>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "kernels/gpu.h"
#include "tests/gpu_check/benchmarks.h"

namespace tensift::kernels {
namespace {

constexpr std::string_view kUsage = R"(Usage: gpu_benchmark list
       gpu_benchmark kernels BITS [TUNING...]
       gpu_benchmark transfers BITS
       gpu_benchmark steps BITS [SECONDS...]
It times the first GPU, on tensors of 2^BITS elements. BITS is from 16 to 30.)";

absl::Status Main(std::span<const std::string_view> arguments) {
  ASSIGN_OR_RETURN(const auto gpus, OpenGpus());
  if (arguments.size() == 1 && arguments[0] == "list") {
    for (const std::unique_ptr<Gpu>& gpu : gpus) {
      std::cout << gpu->description() << ", " << FormatBytes(gpu->memory_bytes()) << '\n';
    }
    return absl::OkStatus();
  }
  int bits = 0;
  if (arguments.size() < 2 || !absl::SimpleAtoi(arguments[1], &bits) || bits < 16 || bits > 30) {
    return Error(Reason::kInvalidValue, kUsage);
  }
  const int64_t size = int64_t{1} << bits;
  // Each call of a stream makes its device the current one, for CUDA's own calls too.
  ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, gpus.front()->NewStream());
  if (arguments[0] == "kernels") return TimeKernels(*stream, size, arguments.subspan(2));
  if (arguments[0] == "transfers") return TimeTransfers(*stream, size);
  if (arguments[0] == "steps") return TimeWholeSteps(*stream, size, arguments.subspan(2));
  return Error(Reason::kInvalidValue, kUsage);
}

}  // namespace
}  // namespace tensift::kernels

int main(int argc, char** argv) {
  setlinebuf(stdout);  // The report keeps what came before a time limit.
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const absl::Status status = tensift::kernels::Main(arguments);
  if (!status.ok()) std::cout << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
