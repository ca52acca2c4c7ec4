// A warp's share of a tape's positions: their cells in shared memory, and the loads and stores that
// fill and empty those.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/cuda/access.cuh"
#include "kernels/cuda/bytecode.h"

namespace tensift::kernels::cuda {

template <class T>
struct alignas(std::max<size_t>(sizeof(T), kCellUnit)) Cell {
  T value;
};

// One lane's cells of a slot.
template <class T>
struct Cells {
  TENSIFT_DEVICE T& operator[](int i) const { return first[i * kLanes].value; }

  Cell<T>* first;
};

// The compiler cannot tell that a pointer from bytecode is to global memory. Told so by
// __cvta_global_to_generic instead, nvcc 13.0 hangs.
TENSIFT_DEVICE std::byte* DataOf(const Stretch& stretch) {
  std::byte* const data = stretch.data;
  __builtin_assume(__isGlobal(data));
  return data;
}

// A warp takes kDepth * kLanes neighbouring positions. A lane's own are kLanes apart, so each load
// and store of contiguous elements is coalesced, however they are aligned.
template <int kDepth>
class Tile {
 public:
  // The tape has `size` positions, and its slots take `slot_bytes` for each.
  TENSIFT_DEVICE Tile(int64_t thread, int64_t size, int slot_bytes)
      : lane_(threadIdx.x % kLanes),
        first_((thread - lane_) * kDepth),
        count_(std::min<int64_t>(size - first_, kPositions)),
        memory_(SharedMemory() + threadIdx.x / kLanes * kPositions * slot_bytes) {}

  template <class T>
  TENSIFT_DEVICE Cells<T> CellsOf(Slot slot) const {
    return {reinterpret_cast<Cell<T>*>(memory_ + slot * (kCellUnit * kPositions)) + lane_};
  }

  TENSIFT_DEVICE void Load(const Command& command) const {
    const Stretch& stretch = StretchOf(command);
    if (IsWholeRun(stretch)) {
      return VisitWidth(command.detail, [&]<class T>(T) {
        const T* const run = RunOf<T>(stretch);
        Fetch(command.out, [&](int i) { return run[i * kLanes]; });
      });
    }
    const std::byte* const data = DataOf(stretch);
    const Offsets offsets = OffsetsIn(stretch);
    VisitWidth(command.detail, [&]<class T>(T) {
      Fetch(command.out, [&](int i) { return *reinterpret_cast<const T*>(data + offsets[i]); });
    });
  }

  TENSIFT_DEVICE void LoadBits(const Command& command) const {
    const auto* const words = reinterpret_cast<const uint64_t*>(DataOf(StretchOf(command)));
    const Offsets offsets = OffsetsIn(StretchOf(command));
    Fetch(command.out, [&](int i) { return uint32_t{BitAt(words, offsets[i])}; });
  }

  TENSIFT_DEVICE void Ramp(const Command& command) const {
    const Offsets offsets = OffsetsIn(StretchOf(command));
    Fetch(command.out, [&](int i) { return offsets[i]; });
  }

  TENSIFT_DEVICE void Store(const Command& command) const {
    const Stretch& stretch = StretchOf(command);
    if (command.opcode == Opcode::kStore && IsWholeRun(stretch)) {
      return VisitWidth(command.detail, [&]<class T>(T) {
        const Cells<T> in = CellsOf<T>(command.in[0]);
        T* const run = RunOf<T>(stretch);
#pragma unroll
        for (int i = 0; i < kDepth; ++i) run[i * kLanes] = in[i];
      });
    }
    std::byte* const data = DataOf(stretch);
    const Offsets offsets = OffsetsIn(stretch);
    const unsigned stored = StoredBy(command);
    VisitWidth(command.detail, [&]<class T>(T) {
      const Cells<T> in = CellsOf<T>(command.in[0]);
#pragma unroll
      for (int i = 0; i < kDepth; ++i) {
        if (stored >> i & 1) *reinterpret_cast<T*>(data + offsets[i]) = in[i];
      }
    });
  }

  // Lane i stores the bits of every lane's position i.
  TENSIFT_DEVICE void StoreBits(const Command& command) const {
    const Cells<uint32_t> in = CellsOf<uint32_t>(command.in[0]);
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      const uint32_t votes = __ballot_sync(kAllLanes, in[i] != 0);
      if (lane_ == i) bits = votes;
    }
    const uint64_t position = first_ + lane_ * kLanes;
    const int remaining = count_ - lane_ * kLanes;
    if (remaining < kLanes) bits &= remaining > 0 ? (1U << remaining) - 1 : 0;
    // The upper half of a 64-bit word exists if its lower half does.
    if (lane_ < kDepth && remaining + static_cast<int>(position & kLanes) > 0) {
      reinterpret_cast<uint32_t*>(DataOf(StretchOf(command)))[position / kLanes] = bits;
    }
  }

 private:
  static constexpr int kPositions = kDepth * kLanes;
  using Offsets = std::array<int64_t, kDepth>;

  static TENSIFT_DEVICE std::byte* SharedMemory() {
    extern __shared__ Bytes16 slots[];
    return reinterpret_cast<std::byte*>(slots);
  }

  static TENSIFT_DEVICE const Stretch& StretchOf(const Command& command) {
    return *reinterpret_cast<const Stretch*>(&command + 1);
  }

  // Whether all the warp's positions exist, and their elements are neighbours.
  TENSIFT_DEVICE bool IsWholeRun(const Stretch& stretch) const {
    return stretch.is_run && count_ == kPositions;
  }

  // The lane's first element of such a run.
  template <class T>
  TENSIFT_DEVICE T* RunOf(const Stretch& stretch) const {
    return reinterpret_cast<T*>(DataOf(stretch)) + (first_ + lane_);
  }

  // A position past the end has the offset of the last one, so that any may be loaded.
  TENSIFT_DEVICE Offsets OffsetsIn(const Stretch& stretch) const {
    const auto* axes = reinterpret_cast<const Walk::Step*>(&stretch + 1);
    if (stretch.rank == 1 && count_ == kPositions) {
      Offsets offsets = {stretch.offset + (first_ + lane_) * axes[0].stride};
#pragma unroll
      for (int i = 1; i < kDepth; ++i) offsets[i] = offsets[i - 1] + kLanes * axes[0].stride;
      return offsets;
    }
    Nearby<kDepth> positions{std::min(first_ + lane_, stretch.last)};
    const int to_last = std::min<int64_t>(stretch.last - positions.base, kPositions);
#pragma unroll
    for (int i = 0; i < kDepth; ++i) positions.beyond[i] = min(i * kLanes, to_last);
    return OffsetsOf(stretch.offset, axes, stretch.rank, positions);
  }

  // Cell i of `slot` = element(i). No store comes between the loads, so all are in flight at once.
  template <class Element>
  TENSIFT_DEVICE void Fetch(Slot slot, Element element) const {
    using T = decltype(element(0));
    T elements[kDepth];
#pragma unroll
    for (int i = 0; i < kDepth; ++i) elements[i] = element(i);
    const Cells<T> out = CellsOf<T>(slot);
#pragma unroll
    for (int i = 0; i < kDepth; ++i) out[i] = elements[i];
  }

  // Bit i says whether the lane's position i exists, and passes the store's mask if it has one.
  TENSIFT_DEVICE unsigned StoredBy(const Command& store) const {
    const unsigned existing = (1U << max(count_ - lane_ + kLanes - 1, 0) / kLanes) - 1;
    if (store.opcode == Opcode::kStore) return existing;
    const Cells<uint32_t> mask = CellsOf<uint32_t>(store.in[1]);
    unsigned trues = 0;
#pragma unroll
    for (int i = 0; i < kDepth; ++i) trues |= mask[i] << i;
    return existing & trues;
  }

  int lane_;
  int64_t first_;  // The warp's first position.
  int count_;      // How many of its positions exist. Zero or less, if it is past the end.
  std::byte* memory_;
};

}  // namespace tensift::kernels::cuda
