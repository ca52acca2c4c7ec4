// How a warp finds its share of a mask's true positions, and their ranks.
//
// ForEachTrue hands them to `visit` in batches. Neighbouring lanes get neighbouring ranks, so the
// warp's accesses fall side by side. All the lanes of a warp must call it together.
#pragma once

#include <cstdint>

#include "kernels/cuda/access.cuh"
#include "kernels/rank.h"

namespace tensift::kernels::cuda {

template <size_t kSize>
struct Trues {
  Wanted<kSize> wanted;  // Where it is false, the numbers mean nothing.
  Nearby<kSize> positions;
  Nearby<kSize> ranks;
};

// The sum of `value` over this lane and those below it.
TENSIFT_DEVICE unsigned SumUpTo(unsigned lane, unsigned value) {
#pragma unroll
  for (unsigned distance = 1; distance < kLanes; distance *= 2) {
    const unsigned below = __shfl_up_sync(kAllLanes, value, distance);
    if (lane >= distance) value += below;
  }
  return value;
}

// Divides by one multiplication, which is exact while number * divisor < 2^31.
class SmallDivisor {
 public:
  TENSIFT_DEVICE explicit SmallDivisor(unsigned value)
      : value_(value), reciprocal_((1U << 31) / value + 1) {}

  // As DivideOff for a Divisor.
  friend TENSIFT_DEVICE unsigned DivideOff(unsigned& number, SmallDivisor divisor) {
    const unsigned dividend = number;
    number = __umulhi(2 * dividend, divisor.reciprocal_);
    return dividend - number * divisor.value_;
  }

 private:
  unsigned value_;
  unsigned reciprocal_;
};

// One side of a box.
struct Span {
  // Takes this side's part off the number of a box.
  TENSIFT_DEVICE Span(const BoxedMask::Side& side, int64_t& box)
      : first(DivideOff(box, side.boxes) * side.per_box),
        size(std::min<int64_t>(side.size - first, side.per_box)) {}

  int64_t first;
  unsigned size;
};

// A box's true rows, which the warp lists in shared memory.
class TrueRows {
 public:
  TENSIFT_DEVICE TrueRows(const BoxedMask& mask, Span rows, unsigned lane) {
    extern __shared__ uint16_t lists[];
    list_ = lists + threadIdx.x / kLanes * BoxedMask::kMaxRows;

    // Each lane takes 32 rows, from a multiple of kMaxRows on. `own` is its first, counted from the
    // box's.
    const uint64_t origin = rows.first & -BoxedMask::kMaxRows;
    const int own = origin + 32 * lane - rows.first;
    const int size = rows.size;
    const uint32_t word =
        own < size ? reinterpret_cast<const uint32_t*>(mask.words)[origin / 32 + lane] : 0;
    const uint32_t skipped = word & LowBits(-own);
    uint32_t bits = word & LowBits(size - own) & ~skipped;

    // Both counts share one sum.
    const unsigned sums = SumUpTo(lane, __popc(skipped) << 16 | __popc(bits));
    const unsigned totals = __shfl_sync(kAllLanes, sums, kLanes - 1);
    count_ = totals & 0xFFFF;
    before_ = (mask.counts ? mask.counts[origin / kBlockBits] : 0) + (totals >> 16);

    __syncwarp();  // The warp may still be reading the list of its last box.
    for (uint16_t* next = list_ + (sums & 0xFFFF); bits != 0;) {
      const int highest = 31 - __clz(bits);
      *--next = own + highest;
      bits ^= 1U << highest;
    }
    __syncwarp();
  }

  TENSIFT_DEVICE unsigned count() const { return count_; }
  // The true rows before the box.
  TENSIFT_DEVICE int64_t before() const { return before_; }
  // The i-th, counted from the box's first row. Past the count, up to kMaxRows, it is rubbish.
  TENSIFT_DEVICE unsigned operator[](unsigned i) const { return list_[i]; }

 private:
  static TENSIFT_DEVICE uint32_t LowBits(int count) {
    return (uint64_t{1} << std::clamp(count, 0, 32)) - 1;
  }

  uint16_t* list_;
  unsigned count_;
  int64_t before_;
};

// Counts through the box's true positions alone, so the work follows what is selected.
template <size_t kBatch>
TENSIFT_DEVICE void ForEachTrue(const BoxedMask& mask, uint64_t thread, auto visit) {
  const unsigned lane = thread % kLanes;
  int64_t box = thread / kLanes;
  const Span columns(mask.columns, box);
  const Span rows(mask.rows, box);
  const TrueRows listed(mask, rows, lane);
  if (listed.count() == 0) return;
  const Span slabs(mask.slabs, box);

  const int64_t row_size = mask.columns.size;
  const int64_t true_rows = mask.counts ? mask.counts[CeilDiv(mask.rows.size, kBlockBits)] : 0;
  Trues<kBatch> batch;
  batch.positions.base = (slabs.first * mask.rows.size + rows.first) * row_size + columns.first;
  batch.ranks.base = (slabs.first * true_rows + listed.before()) * row_size + columns.first;
  // A step that does not fit 32 bits is never taken within a box.
  const uint32_t row_step = row_size;
  const uint32_t slab_positions = mask.rows.size * row_size;
  const uint32_t slab_ranks = true_rows * row_size;
  const SmallDivisor by_columns(columns.size);
  const SmallDivisor by_rows(listed.count());

  const unsigned total = slabs.size * listed.count() * columns.size;
  for (unsigned start = lane; start < total; start += kBatch * kLanes) {
#pragma unroll
    for (size_t i = 0; i < kBatch; ++i) {
      unsigned slab = start + i * kLanes;
      batch.wanted[i] = slab < total;
      const unsigned column = DivideOff(slab, by_columns);
      const unsigned row = DivideOff(slab, by_rows);
      batch.positions.beyond[i] = slab * slab_positions + listed[row] * row_step + column;
      batch.ranks.beyond[i] = slab * slab_ranks + row * row_step + column;
    }
    visit(batch);
  }
}

// Ranks the warp's first position, and then goes on by votes.
template <size_t kBatch>
TENSIFT_DEVICE void ForEachTrue(const WalkedMask& mask, uint64_t thread, auto visit) {
  const unsigned lane = thread % kLanes;
  const int64_t first = thread / kLanes * WalkedMask::kPositionsPerWarp;
  const unsigned size = std::min(mask.size - first, int64_t{WalkedMask::kPositionsPerWarp});
  Trues<kBatch> batch;
  batch.positions.base = first;
  batch.ranks.base =
      mask.counts ? BroadcastRank(mask.words, mask.counts, mask.walk.axes, mask.walk.rank, first)
                  : 0;

  for (unsigned start = 0, seen = 0; start < size; start += kBatch * kLanes) {
#pragma unroll
    for (size_t i = 0; i < kBatch; ++i) batch.positions.beyond[i] = start + lane + i * kLanes;
    const auto bits = OffsetsOf(mask.walk, batch.positions);
#pragma unroll
    for (size_t i = 0; i < kBatch; ++i) {
      batch.wanted[i] = batch.positions.beyond[i] < size && BitAt(mask.words, bits[i]);
    }
#pragma unroll
    for (size_t i = 0; i < kBatch; ++i) {
      const unsigned votes = __ballot_sync(kAllLanes, batch.wanted[i]);
      batch.ranks.beyond[i] = seen + __popc(votes & ((1U << lane) - 1));
      seen += __popc(votes);
    }
    visit(batch);
  }
}

}  // namespace tensift::kernels::cuda
