// How a thread finds its elements and moves them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cuda/intrinsics.h"
#include "kernels/primitives.h"

namespace tensift::kernels::cuda {

// The widest load or store of one thread.
inline constexpr int kVectorBytes = 16;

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
TENSIFT_HOST_DEVICE bool IsAlignedFor(const void* address) {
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

TENSIFT_HOST_DEVICE bool BitAt(const uint64_t* words, uint64_t bit) {
  return (words[bit / kWordBits] >> bit % kWordBits & 1) != 0;
}

// A merged layout that holds no pointer, so that it can be a kernel's argument.
struct Walk {
  explicit Walk(const Layout& layout) {
    const Layout merged = layout.Merged();
    offset = merged.offset;
    rank = static_cast<int>(merged.axes.size());
    std::ranges::copy(merged.axes, axes);
  }

  TENSIFT_HOST_DEVICE int64_t OffsetOf(int64_t position) const {
    int64_t at = offset;
    for (int i = rank - 1; i > 0; --i) {
      const int64_t rest = position / axes[i].size;
      at += (position - rest * axes[i].size) * axes[i].stride;
      position = rest;
    }
    return at + position * axes[0].stride;
  }

  int64_t offset;
  int rank;
  // Each merged axis at least doubles the number of positions, which is an int64_t.
  Axis axes[62] = {};
};

// Moves `run` neighbouring elements, kVectorBytes at most, in the widest accesses that both
// addresses allow. Only the thread can tell which those are: an index array may hold any offset.
struct Mover {
  TENSIFT_HOST_DEVICE void operator()(const void* from, int64_t from_offset, void* to,
                                      int64_t to_offset) const {
    const void* source = static_cast<const std::byte*>(from) + from_offset * width;
    void* target = static_cast<std::byte*>(to) + to_offset * width;
    const unsigned bytes = width * run;
    const auto all = static_cast<unsigned>(reinterpret_cast<uintptr_t>(source) |
                                           reinterpret_cast<uintptr_t>(target) | bytes);
    VisitWidth(static_cast<int>(all & (0 - all)), [&]<class T>(T) {
      for (unsigned i = 0; i < bytes / sizeof(T); ++i) {
        static_cast<T*>(target)[i] = static_cast<const T*>(source)[i];
      }
    });
  }

  int width;
  int run;  // A power of two.
};

}  // namespace tensift::kernels::cuda
