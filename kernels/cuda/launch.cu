#include <algorithm>
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "core/tensor/shape.h"
#include "kernels/cuda/bit_threads.cuh"
#include "kernels/cuda/block_threads.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/move_threads.cuh"
#include "kernels/cuda/tape_threads.cuh"
#include "kernels/cuda/value_threads.cuh"

namespace tensift::kernels::cuda {
namespace {

template <class Chosen>
concept ListsBits = std::is_same_v<decltype(Chosen::mask), BoxedMask>;

// While a warp lists bits or works on slots it keeps no load in flight, so many other warps must be
// there to. Room for two of the largest blocks holds a thread to 65,536 / (2 * 512) = 64 registers.
// Zero sets no bound.
template <class Chosen>
constexpr int kLeastBlocks = ListsBits<Chosen> || std::is_same_v<Chosen, RunTape> ? 2 : 0;

// `Element` is one type, for a body with a width, or none. Without __grid_constant__, each thread
// would copy the layouts in order to index their axes.
template <class Chosen, class... Element>
__global__ void __launch_bounds__(Tuning::kMaxThreads, kLeastBlocks<Chosen>)
    RunThreads(int64_t begin, int64_t end, const __grid_constant__ Chosen body) {
#pragma unroll 1
  for (int64_t thread = begin + uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; thread < end;
       thread += uint64_t{gridDim.x} * blockDim.x) {
    if constexpr (sizeof...(Element) == 0) {
      RunThread(body, thread);
    } else {
      RunThread<Element...>(body, thread);
    }
  }
}

template <class Chosen>
concept HasWidth = requires { &Chosen::width; };
template <class Chosen, class T>
concept IsTooWide = sizeof(T) > Chosen::kMaxWidth;

// What every card gives a block without being asked for more.
constexpr int kSharedBytesPerBlock = 48 * 1024;

template <class Chosen>
int SharedBytesPerWarp(const Chosen& body) {
  if constexpr (RunsTape<Chosen>) {
    return Chosen::kDepth * kLanes * body.slot_bytes;
  } else {
    return ListsBits<Chosen> ? BoxedMask::kSharedBytesPerWarp : 0;
  }
}

template <class Chosen, class... Element>
cudaError_t LaunchGrid(const Grid& grid, const Tuning& tuning, cudaStream_t stream) {
  static_assert(sizeof(Chosen) + 2 * sizeof(int64_t) <= 4096, "a kernel's arguments");
  const Chosen& body = std::get<Chosen>(grid.body);
  const int shared_bytes = SharedBytesPerWarp(body);
  const int warps =
      std::min(tuning.threads / kLanes, kSharedBytesPerBlock / std::max(shared_bytes, 1));
  const int64_t blocks = CeilDiv(grid.end - grid.begin, warps * kLanes);
  const cudaLaunchConfig_t config = {
      .gridDim = static_cast<unsigned>(std::min<int64_t>(blocks, tuning.blocks)),
      .blockDim = static_cast<unsigned>(warps * kLanes),
      .dynamicSmemBytes = static_cast<size_t>(warps * shared_bytes),
      .stream = stream};
  return cudaLaunchKernelEx(&config, RunThreads<Chosen, Element...>, grid.begin, grid.end, body);
}

struct GridLauncher {
  template <class Chosen>
  cudaError_t operator()(const Chosen& body) const {
    if constexpr (HasWidth<Chosen>) {
      return VisitWidth(body.width, [&]<class T>(T) {
        if constexpr (IsTooWide<Chosen, T>) {
          return cudaErrorInvalidValue;
        } else {
          return LaunchGrid<Chosen, T>(grid, tuning, stream);
        }
      });
    } else {
      return LaunchGrid<Chosen>(grid, tuning, stream);
    }
  }

  const Grid& grid;
  const Tuning& tuning;
  cudaStream_t stream;
};

// Given no workspace, CUB launches nothing and sets `bytes`.
cudaError_t CallCub(const Kernel& kernel, bool launch, size_t& bytes, cudaStream_t stream) {
  if (const auto* sum = std::get_if<PrefixSum>(&kernel)) {
    return cub::DeviceScan::ExclusiveSum(launch ? sum->workspace : nullptr, bytes, sum->values,
                                         sum->values, sum->size, stream);
  }
  const auto& sort = std::get<SortPairs>(kernel);
  return cub::DeviceRadixSort::SortPairs(
      launch ? sort.workspace : nullptr, bytes, reinterpret_cast<const uint64_t*>(sort.keys),
      reinterpret_cast<uint64_t*>(sort.sorted_keys), sort.values, sort.sorted_values, sort.size,
      /*begin_bit=*/0, /*end_bit=*/sort.key_bits, stream);
}

}  // namespace

cudaError_t FindDeviceCode() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, RunThreads<Iota>);
}

cudaError_t MeasureWorkspace(const Kernel& kernel, size_t& bytes) {
  return CallCub(kernel, /*launch=*/false, bytes, nullptr);
}

cudaError_t LaunchKernel(const Kernel& kernel, const Tuning& tuning, cudaStream_t stream) {
  if (const auto* grid = std::get_if<Grid>(&kernel)) {
    return std::visit(GridLauncher{*grid, tuning, stream}, grid->body);
  }
  size_t bytes = 0;
  const cudaError_t error = MeasureWorkspace(kernel, bytes);
  return error != cudaSuccess ? error : CallCub(kernel, /*launch=*/true, bytes, stream);
}

}  // namespace tensift::kernels::cuda
