#include "tests/ptx/planted.h"

namespace tensift::ptx {
namespace {

__global__ void RunningTotals(Mistake mistake, const int* x, int size, int* totals) {
  using enum Mistake;
  __shared__ int shared[kPlantedThreads];
  const int i = threadIdx.x;
  const int lane = i % 32;

  int own = i < size + (mistake == kOverrun) ? x[i] : 0;
  if (mistake == kMisalignedLoad) {
    const int4 four = *reinterpret_cast<const int4*>(x + 1);
    own += four.x + four.y + four.z + four.w;
  }
  shared[i + (mistake == kSharedOverrun)] = own;
  if (mistake != kMissingWarpSync) __syncwarp();
  // The runner takes a warp's lanes in step, so even without that wait this total comes out right.
  int total = 0;
  for (int before = i - lane; before <= i; ++before) total += shared[before];

  if (mistake != kMissingBarrier && (mistake != kBarrierInBranch || lane != 0)) __syncthreads();
  __syncwarp();
  for (int before = 0; before < i - lane; ++before) total += shared[before];
  if (i < size) totals[i] = total;
}

}  // namespace

cudaError_t LaunchRunningTotals(Mistake mistake, const int* x, int size, int* totals) {
  RunningTotals<<<1, kPlantedThreads>>>(mistake, x, size, totals);
  return cudaGetLastError();
}

}  // namespace tensift::ptx
