// Threads that sum elements, and turn indices into offsets.
#pragma once

#include <cstdint>

#include "kernels/cuda/access.cuh"
#include "kernels/scan.h"

namespace tensift::kernels::cuda {

template <class T>
TENSIFT_DEVICE void Sum(const SumElements& body, int64_t i) {
  const T* x = static_cast<const T*>(body.x) + OffsetOf(body.kept, i % body.kept_size);
  const int64_t first = i / body.kept_size * kSumBlock;
  T total = 0;
  for (int64_t r = first; r < first + kSumBlock && r < body.summed_size; ++r) {
    total += x[OffsetOf(body.summed, r)];
  }
  static_cast<T*>(body.out)[i] = total;
}

TENSIFT_DEVICE void RunThread(const SumElements& body, int64_t i) {
  if (body.dtype == DType::kInt64) return Sum<uint64_t>(body, i);
  return body.dtype == DType::kFloat32 ? Sum<float>(body, i) : Sum<double>(body, i);
}

TENSIFT_DEVICE void RunThread(const ScanBlocks& body, int64_t i) { ScanBlock(body, i); }

TENSIFT_DEVICE void RunThread(const ScaleIndices& body, int64_t i) {
  int64_t index = static_cast<const int64_t*>(body.indices.data)[OffsetOf(body.indices.walk, i)];
  if (index < 0 && body.indices.dtype == DType::kInt64) index += body.axis.size;
  if (index < 0 || index >= body.axis.size) {
    atomicMin(reinterpret_cast<long long*>(body.first_bad), i);
    index = 0;
  }
  body.offsets[i] = index * body.axis.stride + (body.accumulate ? body.offsets[i] : 0);
}

TENSIFT_DEVICE void RunThread(const Iota& body, int64_t i) { body.out[i] = i; }

}  // namespace tensift::kernels::cuda
