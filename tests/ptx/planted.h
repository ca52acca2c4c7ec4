// A small kernel with a choice of mistakes, to show that the runner finds each.
#pragma once

#include <cuda_runtime_api.h>

namespace tensift::ptx {

enum class Mistake {
  kNone,
  kMissingBarrier,
  kMissingWarpSync,
  kOverrun,
  kSharedOverrun,
  kMisalignedLoad,
  kBarrierInBranch,
};

inline constexpr int kPlantedThreads = 128;

// Writes the running totals of `x`, in one block. `size` is from 5 to kPlantedThreads.
cudaError_t LaunchRunningTotals(Mistake mistake, const int* x, int size, int* totals);

}  // namespace tensift::ptx
