#include <algorithm>
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <limits>

#include "kernels/cuda/launch.h"
#include "tensor/shape.h"

namespace tensift::kernels::cuda {
namespace {

constexpr int kBlockThreads = 256;
constexpr int64_t kMaxGridThreads = int64_t{std::numeric_limits<int32_t>::max()} * kBlockThreads;

// Without __grid_constant__, each thread would copy the layouts in order to index their axes.
template <class Function>
__global__ void __launch_bounds__(kBlockThreads)
    RunThreads(int64_t threads, int64_t first, int64_t step,
               const __grid_constant__ Function function) {
  const int64_t thread = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (thread < threads) function(first + thread * step);
}

struct GridLauncher {
  template <class Function>
  cudaError_t operator()(const Function& function) const {
    static_assert(sizeof(Function) + 3 * sizeof(int64_t) <= 4096, "a kernel's arguments");
    for (int64_t done = 0; done < grid.threads; done += kMaxGridThreads) {
      const int64_t threads = std::min(grid.threads - done, kMaxGridThreads);
      const cudaLaunchConfig_t config = {
          .gridDim = static_cast<unsigned>(CeilDiv(threads, kBlockThreads)),
          .blockDim = kBlockThreads,
          .stream = stream};
      const cudaError_t error =
          cudaLaunchKernelEx(&config, RunThreads<Function>, threads, grid.first + done * grid.step,
                             grid.step, function);
      if (error != cudaSuccess) return error;
    }
    return cudaSuccess;
  }

  const Grid& grid;
  cudaStream_t stream;
};

// Given no workspace, CUB launches nothing and sets `bytes`.
cudaError_t CallCub(const Kernel& kernel, bool launch, size_t& bytes, cudaStream_t stream) {
  if (const auto* sum = std::get_if<PrefixSum>(&kernel)) {
    return cub::DeviceScan::ExclusiveSum(launch ? sum->workspace : nullptr, bytes, sum->values,
                                         sum->values, sum->size, stream);
  }
  const auto& sort = std::get<SortPairs>(kernel);
  return cub::DeviceRadixSort::SortPairs(launch ? sort.workspace : nullptr, bytes, sort.keys,
                                         sort.sorted_keys, sort.values, sort.sorted_values,
                                         sort.size, /*begin_bit=*/0, /*end_bit=*/64, stream);
}

}  // namespace

cudaError_t FindDeviceCode() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, RunThreads<Iota>);
}

cudaError_t MeasureWorkspace(const Kernel& kernel, size_t& bytes) {
  return CallCub(kernel, /*launch=*/false, bytes, nullptr);
}

cudaError_t LaunchKernel(const Kernel& kernel, cudaStream_t stream) {
  if (const auto* grid = std::get_if<Grid>(&kernel)) {
    return VisitFunction(grid->body, GridLauncher{*grid, stream});
  }
  size_t bytes = 0;
  const cudaError_t error = MeasureWorkspace(kernel, bytes);
  return error != cudaSuccess ? error : CallCub(kernel, /*launch=*/true, bytes, stream);
}

}  // namespace tensift::kernels::cuda
