// Compress, expand and blend at the speed of memory, for whole blocks of a plain mask.
//
// The 32 threads of a warp share one block. Each reads all of its 512 bits and its count, which
// the hardware fetches once for the warp, and so finds its own offsets without asking a neighbour.
// Each then issues all its loads before its first store, so that they are in flight together.
#pragma once

#include <cstdint>

#include "kernels/cuda/access.cuh"

namespace tensift::kernels::cuda {

// One thread's view of its block.
class BlockLane {
 public:
  // The block's bits, in rows of one for each lane.
  static constexpr int kRows = kBlockBits / kLanes;

  TENSIFT_DEVICE BlockLane(const uint64_t* words, uint64_t thread)
      : block(thread / kLanes), lane(thread % kLanes) {
#pragma unroll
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
template <class T>
TENSIFT_DEVICE void RunThread(const CompressBlocks& body, int64_t thread) {
  const BlockLane own(body.words, thread);
  const T* from = static_cast<const T*>(body.x) + own.block * kBlockBits + own.lane;
  T* to = static_cast<T*>(body.out) + body.counts[own.block];
  const uint32_t bit = 1U << own.lane;

  T kept[BlockLane::kRows] = {};
#pragma unroll
  for (int row = 0; row < BlockLane::kRows; ++row) {
    if (own.rows[row] & bit) kept[row] = from[row * kLanes];
  }
  unsigned before = 0;
#pragma unroll
  for (int row = 0; row < BlockLane::kRows; ++row) {
    if (own.rows[row] & bit) to[before + __popc(own.rows[row] & (bit - 1))] = kept[row];
    before += __popc(own.rows[row]);
  }
}

template <class T>
using Quad = Vector<T, kQuad>;

// Where the bit is true, sets an element of the block to `value(position, rank)`, both counted from
// the block's start. A lane takes every 32nd quad, and reads one only if some of it must stay.
template <class T, class Value>
TENSIFT_DEVICE void PatchBlock(const BlockLane& own, void* x, Value value) {
  constexpr int kPasses = BlockLane::kRows / kQuad;
  constexpr unsigned kAll = (1 << kQuad) - 1;
  Quad<T>* quads = static_cast<Quad<T>*>(x) + own.block * (kBlockBits / kQuad) + own.lane;
  const unsigned own_row = own.lane * kQuad / kLanes;
  const unsigned shift = own.lane * kQuad % kLanes;

  unsigned flags[kPasses];
  Quad<T> old[kPasses] = {};
  Quad<T> fresh[kPasses] = {};
  unsigned before = 0;
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    uint32_t bits = 0;
    unsigned rank = 0;
#pragma unroll
    for (unsigned row = 0; row < kQuad; ++row) {
      if (row == own_row) {
        bits = own.rows[pass * kQuad + row];
        rank = before;
      }
      before += __popc(own.rows[pass * kQuad + row]);
    }
    rank += __popc(bits & ((1U << shift) - 1));
    flags[pass] = bits >> shift & kAll;

    if (flags[pass] != 0 && flags[pass] != kAll) old[pass] = quads[pass * kLanes];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const unsigned flag = flags[pass] >> i & 1;
      if (flag) fresh[pass].elements[i] = value((pass * kLanes + own.lane) * kQuad + i, rank);
      rank += flag;
    }
  }

#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      if (flags[pass] >> i & 1) old[pass].elements[i] = fresh[pass].elements[i];
    }
    if (flags[pass] != 0) quads[pass * kLanes] = old[pass];
  }
}

template <class T>
TENSIFT_DEVICE void RunThread(const ExpandBlocks& body, int64_t thread) {
  const BlockLane own(body.words, thread);
  const T* from = static_cast<const T*>(body.values) + body.counts[own.block];
  PatchBlock<T>(own, body.x, [from](unsigned, unsigned rank) { return from[rank]; });
}

template <class T>
TENSIFT_DEVICE void RunThread(const BlendBlocks& body, int64_t thread) {
  const BlockLane own(body.words, thread);
  const T* from = static_cast<const T*>(body.values) + own.block * kBlockBits * body.stride;
  PatchBlock<T>(own, body.x,
                [&](unsigned position, unsigned) { return from[position * body.stride]; });
}

}  // namespace tensift::kernels::cuda
