// Runs each workload on the PTX runner, writes the PTX to the file given, and prints a line of JSON
// for each grid.
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "kernels/cuda/cuda_status.h"
#include "kernels/cuda/launch.h"
#include "kernels/gpu.h"
#include "tests/kernels/cuda/workloads.h"
#include "tests/ptx/card.h"

namespace tensift::kernels {
namespace {

constexpr int64_t kSize = 1 << 20;

nlohmann::json Describe(const ptx::Traffic& traffic) {
  int64_t touches = 0;
  for (const auto& [sector, times] : traffic.touches) touches += times;
  return {{"instructions", traffic.instructions}, {"touches", touches}};
}

absl::Status Main(const char* ptx_path) {
  ASSIGN_OR_RETURN(const auto gpus, OpenGpus());
  ASSIGN_OR_RETURN(const auto stream, gpus.front()->NewStream());
  ASSIGN_OR_RETURN(const Workloads workloads, MakeWorkloads(*stream, kSize));
  ptx::Card& card = ptx::CurrentCard();
  std::ofstream(ptx_path) << ptx::ModulesFor(card.architecture).at(0);

  for (const Workload& workload : workloads.all) {
    for (const cuda::Kernel& kernel : workload.kernels) {
      card.counts.emplace();
      RETURN_IF_ERROR(cuda::Check(cuda::LaunchKernel(kernel, {}, nullptr)));
      RETURN_IF_ERROR(cuda::Check(cudaStreamSynchronize(nullptr)));
      for (const ptx::Counts& counts : *card.counts) {
        std::cout << nlohmann::json{{"operation", workload.name},
                                    {"elements", workload.elements},
                                    {"kernel", NameOf(kernel)},
                                    {"entry", counts.kernel},
                                    {"instructions", counts.instructions},
                                    {"divisions", counts.divisions},
                                    {"loads", Describe(counts.loads)},
                                    {"stores", Describe(counts.stores)}}
                  << '\n';
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tensift::kernels

int main(int argc, char** argv) {
  const absl::Status status = argc == 2 ? tensift::kernels::Main(argv[1])
                                        : absl::InvalidArgumentError("Usage: bench_ptx FILE");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
