// Where a masked element lands: how many true bits come before a position. constexpr, so that
// device code can call it.
#pragma once

#include <cstdint>

#include "kernels/primitives.h"

namespace tensift::kernels {

// GCC turns the sum into one instruction where there is one; std::popcount would be a library call
// on baseline x86-64. nvcc neither does that nor compiles std::popcount of 64 bits.
constexpr int PopCount(uint64_t word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return static_cast<int>(((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
#endif
}

// The true bits among the first `bit` bits of `words`; `bit` may be their number.
constexpr int64_t Rank(const uint64_t* words, const int64_t* counts, int64_t bit) {
  int64_t rank = counts[bit / kBlockBits];
  for (int64_t word = bit / kBlockBits * kBlockWords; word < bit / kWordBits; ++word) {
    rank += PopCount(words[word]);
  }
  const int64_t spare = bit % kWordBits;
  return spare == 0 ? rank : rank + PopCount(words[bit / kWordBits] << (kWordBits - spare));
}

// The true bits among the first `position` positions of a broadcast mask; `position` may be their
// number. There is at least one axis, and each takes one rank query however often the mask repeats.
// `axes[i]` has a `size` and a `stride`.
//
// From the outermost axis in, the positions before this one are whole slabs of the current axis.
// Along a mask axis those slabs are a range of the bits; along a repeated one, copies of one range.
constexpr int64_t BroadcastRank(const uint64_t* words, const int64_t* counts, const auto* axes,
                                int axis_count, int64_t position) {
  int64_t slab_bits = 1;
  int64_t slab_repeats = 1;
  for (int i = 0; i < axis_count; ++i) (axes[i].stride ? slab_bits : slab_repeats) *= axes[i].size;

  int64_t rank = 0;
  int64_t first_bit = 0;
  int64_t before_first = 0;
  for (int i = 0; i < axis_count && position != 0; ++i) {
    (axes[i].stride ? slab_bits : slab_repeats) /= axes[i].size;
    const int64_t slabs = position / (slab_bits * slab_repeats);
    position -= slabs * slab_bits * slab_repeats;
    if (axes[i].stride == 0) {
      rank += slabs * slab_repeats * (Rank(words, counts, first_bit + slab_bits) - before_first);
    } else {
      first_bit += slabs * slab_bits;
      const int64_t before = Rank(words, counts, first_bit);
      rank += slab_repeats * (before - before_first);
      before_first = before;
    }
  }
  return rank;
}

}  // namespace tensift::kernels
