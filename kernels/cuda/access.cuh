// How a thread finds its elements and moves them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/cuda/kernel.h"

// Inlined, so that a body stays in the constant memory of the kernel's arguments.
#define TENSIFT_DEVICE __device__ __forceinline__

namespace tensift::kernels::cuda {

inline constexpr unsigned kAllLanes = ~0U;

struct alignas(kVectorBytes) Bytes16 {
  uint64_t low;
  uint64_t high;
};

// Neighbouring elements, aligned so that they move in as few accesses as can be.
template <class T, int kSize>
struct alignas(std::min<size_t>(kSize * sizeof(T), kVectorBytes)) Vector {
  T elements[kSize];
};

template <class T>
TENSIFT_DEVICE bool IsAlignedFor(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % alignof(T) == 0;
}

// Calls `visit` with a zero of a type that is `width` bytes wide, and as strictly aligned.
template <class Visitor>
constexpr decltype(auto) VisitWidth(int width, Visitor&& visit) {
  if (width == 1) return visit(uint8_t{});
  if (width == 2) return visit(uint16_t{});
  if (width == 4) return visit(uint32_t{});
  if (width == 8) return visit(uint64_t{});
  return visit(Bytes16{});
}

TENSIFT_DEVICE bool BitAt(const uint64_t* words, uint64_t bit) {
  return (reinterpret_cast<const uint32_t*>(words)[bit / 32] >> bit % 32 & 1) != 0;
}

// Replaces `number`, which is not negative, by its quotient, and returns the remainder.
TENSIFT_DEVICE int64_t DivideOff(int64_t& number, Divisor divisor) {
  const int64_t quotient = __umul64hi(number, divisor.reciprocal);  // Right, or one too small.
  const int64_t remainder = number - quotient * divisor.size;
  const bool was_small = remainder >= divisor.size;
  number = quotient + was_small;
  return was_small ? remainder - divisor.size : remainder;
}

// A batch is the few elements that a thread loads before it stores any, so that the loads are in
// flight together. Its arrays stay in registers only if every loop over them is unrolled.
template <size_t kSize>
using Wanted = std::array<bool, kSize>;

// A number for each element of a batch. They lie close together, which halves their registers.
template <size_t kSize>
struct Nearby {
  TENSIFT_DEVICE int64_t operator[](size_t i) const { return base + beyond[i]; }

  int64_t base;
  std::array<uint32_t, kSize> beyond;
};

// Where some positions lie, in a layout of `rank` axes that starts at `offset`.
template <size_t kSize>
TENSIFT_DEVICE std::array<int64_t, kSize> OffsetsOf(int64_t offset, const Walk::Step* axes,
                                                    int rank, const Nearby<kSize>& positions) {
  std::array<int64_t, kSize> rest;
  std::array<int64_t, kSize> offsets;
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) {
    rest[i] = positions[i];
    offsets[i] = offset;
  }
#pragma unroll 1
  for (int axis = rank - 1; axis > 0; --axis) {
    const Walk::Step step = axes[axis];
#pragma unroll
    for (size_t i = 0; i < kSize; ++i) offsets[i] += DivideOff(rest[i], step) * step.stride;
  }
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) offsets[i] += rest[i] * axes[0].stride;
  return offsets;
}

template <size_t kSize>
TENSIFT_DEVICE std::array<int64_t, kSize> OffsetsOf(const Walk& walk,
                                                    const Nearby<kSize>& positions) {
  return OffsetsOf(walk.offset, walk.axes, walk.rank, positions);
}

TENSIFT_DEVICE int64_t OffsetOf(const Walk& walk, int64_t position) {
  return OffsetsOf<1>(walk, {position, {0}})[0];
}

template <class T, size_t kSize>
TENSIFT_DEVICE T& At(T* elements, const std::array<int64_t, kSize>& offsets, size_t i) {
  return elements[offsets[i]];
}

template <class T, size_t kSize>
TENSIFT_DEVICE T& At(T* elements, const Nearby<kSize>& offsets, size_t i) {
  return (elements + offsets.base)[offsets.beyond[i]];
}

// to[to_offsets[i]] = from[from_offsets[i]], for each i that is wanted.
template <class T, size_t kSize>
TENSIFT_DEVICE void MoveBatch(const Wanted<kSize>& wanted, const void* from,
                              const auto& from_offsets, void* to, const auto& to_offsets) {
  T elements[kSize] = {};  // Left unset, they would hold their registers from the kernel's start.
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) {
    if (wanted[i]) elements[i] = At(static_cast<const T*>(from), from_offsets, i);
  }
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) {
    if (wanted[i]) At(static_cast<T*>(to), to_offsets, i) = elements[i];
  }
}

template <class T, size_t kSize>
TENSIFT_DEVICE void FillBatch(const Wanted<kSize>& wanted, T value, void* to, const auto& offsets) {
#pragma unroll
  for (size_t i = 0; i < kSize; ++i) {
    if (wanted[i]) At(static_cast<T*>(to), offsets, i) = value;
  }
}

}  // namespace tensift::kernels::cuda
