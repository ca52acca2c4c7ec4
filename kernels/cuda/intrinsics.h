// Everything in a thread's work that differs between the GPU and the host build that tests it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#ifdef __CUDACC__
#define TENSIFT_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define TENSIFT_HOST_DEVICE inline
#endif

// An array stays in registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define TENSIFT_UNROLL _Pragma("unroll")
#else
#define TENSIFT_UNROLL
#endif

namespace tensift::kernels::cuda {

TENSIFT_HOST_DEVICE int CountOnes(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return std::popcount(bits);
#endif
}

// The host runs a kernel's threads one at a time.
TENSIFT_HOST_DEVICE void AtomicMin(int64_t* least, int64_t value) {
#ifdef __CUDA_ARCH__
  atomicMin(reinterpret_cast<long long*>(least), value);
#else
  *least = std::min(*least, value);
#endif
}

}  // namespace tensift::kernels::cuda
