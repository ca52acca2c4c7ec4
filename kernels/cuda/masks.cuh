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
struct Range {
  // Takes this side's part off the number of a box.
  TENSIFT_DEVICE Range(const BoxedMask::Side& side, int64_t& box)
      : first(DivideOff(box, side.boxes) * side.per_box),
        size(std::min<int64_t>(side.size - first, side.per_box)) {}

  int64_t first;
  unsigned size;
};

// A box's true bits, which the warp lists in shared memory.
class TrueBits {
 public:
  TENSIFT_DEVICE TrueBits(const BoxedMask& mask, Range range, unsigned lane) {
    extern __shared__ uint16_t lists[];
    list_ = lists + threadIdx.x / kLanes * BoxedMask::kMaxBits;

    // Each lane takes 32 bits, from a multiple of kMaxBits on. `own` is its first, counted from the
    // box's.
    const uint64_t origin = range.first & -BoxedMask::kMaxBits;
    const int own = origin + 32 * lane - range.first;
    const int size = range.size;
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
  // The mask's true bits before the box's.
  TENSIFT_DEVICE int64_t before() const { return before_; }
  // The i-th, counted from the box's first bit. Past the count, up to kMaxBits, it is rubbish.
  TENSIFT_DEVICE unsigned operator[](unsigned i) const { return list_[i]; }

 private:
  static TENSIFT_DEVICE uint32_t LowBits(int count) {
    return (uint64_t{1} << std::clamp(count, 0, 32)) - 1;
  }

  uint16_t* list_;
  unsigned count_;
  int64_t before_;
};

// Once the bits are listed, it counts through the box's true positions alone.
template <size_t kBatch>
TENSIFT_DEVICE void ForEachTrue(const BoxedMask& mask, uint64_t thread, auto visit) {
  const unsigned lane = thread % kLanes;
  int64_t box = thread / kLanes;
  const Range inner(mask.inner, box);
  const Range bits(mask.bits, box);
  const TrueBits listed(mask, bits, lane);
  if (listed.count() == 0) return;
  const Range outer(mask.outer, box);

  // At coordinates (o, b, i), where b is the k-th of `trues` true bits:
  //   position = (o * bits.size + b) * inner.size + i
  //   rank     = (o * trues     + k) * inner.size + i
  const int64_t trues = mask.counts ? mask.counts[CeilDiv(mask.bits.size, kBlockBits)] : 0;
  Trues<kBatch> batch;
  batch.positions.base =
      (outer.first * mask.bits.size + bits.first) * mask.inner.size + inner.first;
  batch.ranks.base = (outer.first * trues + listed.before()) * mask.inner.size + inner.first;
  // A step that does not fit 32 bits is never taken within a box.
  const uint32_t bit_step = mask.inner.size;
  const uint32_t outer_position_step = mask.bits.size * mask.inner.size;
  const uint32_t outer_rank_step = trues * mask.inner.size;
  const SmallDivisor by_inner(inner.size);
  const SmallDivisor by_listed(listed.count());

  const unsigned total = outer.size * listed.count() * inner.size;
  for (unsigned start = lane; start < total; start += kBatch * kLanes) {
#pragma unroll
    for (size_t n = 0; n < kBatch; ++n) {
      unsigned o = start + n * kLanes;
      batch.wanted[n] = o < total;
      const unsigned i = DivideOff(o, by_inner);
      const unsigned k = DivideOff(o, by_listed);
      batch.positions.beyond[n] = o * outer_position_step + listed[k] * bit_step + i;
      batch.ranks.beyond[n] = o * outer_rank_step + k * bit_step + i;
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
