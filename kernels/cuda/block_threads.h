// Compress, expand and blend at the speed of memory, for whole blocks of a plain mask.
//
// The 32 threads of a warp share one block. Each reads all of its 512 bits and its count, which
// the hardware fetches once for the warp, and so finds its own offsets without asking a neighbour.
// Each then issues all its loads before its first store, so that they are in flight together.
#pragma once

#include <cstdint>

#include "kernels/cuda/access.h"

namespace tensift::kernels::cuda {

inline constexpr int kLanes = 32;

// One thread's view of its block.
class BlockLane {
 public:
  // The block's bits, in rows of one for each lane.
  static constexpr int kRows = kBlockBits / kLanes;

  TENSIFT_HOST_DEVICE BlockLane(const uint64_t* words, uint64_t thread)
      : block(thread / kLanes), lane(thread % kLanes) {
    TENSIFT_UNROLL
    for (int i = 0; i < kBlockWords; ++i) {
      const uint64_t word = words[block * kBlockWords + i];
      rows[2 * i] = static_cast<uint32_t>(word);
      rows[2 * i + 1] = static_cast<uint32_t>(word >> kLanes);
    }
  }

  int64_t block;
  unsigned lane;
  uint32_t rows[kRows];
};

// A lane takes one element of each row, so that the warp's loads and its stores both fall side by
// side. Wider loads would leave gaps between the stores. An unselected element is never fetched.
struct CompressBlocks {
  template <class T>
  TENSIFT_HOST_DEVICE void Run(int64_t thread) const {
    const BlockLane own(words, thread);
    const T* from = static_cast<const T*>(x) + own.block * kBlockBits + own.lane;
    T* to = static_cast<T*>(out) + counts[own.block];
    const uint32_t bit = 1U << own.lane;

    T kept[BlockLane::kRows] = {};
    TENSIFT_UNROLL
    for (int row = 0; row < BlockLane::kRows; ++row) {
      if (own.rows[row] & bit) kept[row] = from[row * kLanes];
    }
    unsigned before = 0;
    TENSIFT_UNROLL
    for (int row = 0; row < BlockLane::kRows; ++row) {
      if (own.rows[row] & bit) to[before + CountOnes(own.rows[row] & (bit - 1))] = kept[row];
      before += CountOnes(own.rows[row]);
    }
  }

  int width;
  const uint64_t* words;
  const int64_t* counts;
  const void* x;
  void* out;
};

inline constexpr int kQuad = 4;
template <class T>
using Quad = Vector<T, kQuad>;

// Where the bit is true, sets an element of the block to `value(position, rank)`, both counted from
// the block's start. A lane takes every 32nd quad, and reads one only if some of it must stay.
template <class T, class Value>
TENSIFT_HOST_DEVICE void PatchBlock(const BlockLane& own, void* x, Value value) {
  constexpr int kPasses = BlockLane::kRows / kQuad;
  constexpr unsigned kAll = (1 << kQuad) - 1;
  Quad<T>* quads = static_cast<Quad<T>*>(x) + own.block * (kBlockBits / kQuad) + own.lane;
  const unsigned own_row = own.lane * kQuad / kLanes;
  const unsigned shift = own.lane * kQuad % kLanes;

  unsigned flags[kPasses];
  Quad<T> old[kPasses] = {};
  Quad<T> fresh[kPasses] = {};
  unsigned before = 0;
  TENSIFT_UNROLL
  for (int pass = 0; pass < kPasses; ++pass) {
    uint32_t bits = 0;
    unsigned rank = 0;
    TENSIFT_UNROLL
    for (unsigned row = 0; row < kQuad; ++row) {
      if (row == own_row) {
        bits = own.rows[pass * kQuad + row];
        rank = before;
      }
      before += CountOnes(own.rows[pass * kQuad + row]);
    }
    rank += CountOnes(bits & ((1U << shift) - 1));
    flags[pass] = bits >> shift & kAll;

    if (flags[pass] != 0 && flags[pass] != kAll) old[pass] = quads[pass * kLanes];
    TENSIFT_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      const unsigned flag = flags[pass] >> i & 1;
      if (flag) fresh[pass].elements[i] = value((pass * kLanes + own.lane) * kQuad + i, rank);
      rank += flag;
    }
  }

  TENSIFT_UNROLL
  for (int pass = 0; pass < kPasses; ++pass) {
    TENSIFT_UNROLL
    for (int i = 0; i < kQuad; ++i) {
      if (flags[pass] >> i & 1) old[pass].elements[i] = fresh[pass].elements[i];
    }
    if (flags[pass] != 0) quads[pass * kLanes] = old[pass];
  }
}

struct ExpandBlocks {
  template <class T>
  TENSIFT_HOST_DEVICE void Run(int64_t thread) const {
    const BlockLane own(words, thread);
    const T* from = static_cast<const T*>(values) + counts[own.block];
    PatchBlock<T>(own, x, [from](unsigned, unsigned rank) { return from[rank]; });
  }

  int width;
  const uint64_t* words;
  const int64_t* counts;
  const void* values;
  void* x;  // Aligned for a quad.
};

struct BlendBlocks {
  template <class T>
  TENSIFT_HOST_DEVICE void Run(int64_t thread) const {
    const BlockLane own(words, thread);
    const T* from = static_cast<const T*>(values) + own.block * kBlockBits * stride;
    PatchBlock<T>(own, x, [&](unsigned position, unsigned) { return from[position * stride]; });
  }

  int width;
  const uint64_t* words;
  const void* values;
  int64_t stride;  // Of `values`.
  void* x;         // Aligned for a quad.
};

}  // namespace tensift::kernels::cuda
