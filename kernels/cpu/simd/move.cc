// Vector loops that move elements without looking at them.

#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "hwy/cache_control.h"
#include "kernels/cpu/simd/shuffles.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/move.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensift::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::At;
using enum Transfer;

constexpr int64_t kLine = 64;  // Bytes in a cache line.
// A mask is sparse if at most one bit in so many is true.
constexpr int64_t kSparse = 16;

template <class Width>
constexpr bool kIsLane = Width::kFixed >= 1 && Width::kFixed <= 8;

// Highway's own Compress and Expand are several times slower than a table where they are no
// instruction.
template <int kWidth>
constexpr bool kHasInstruction = HWY_TARGET <= (kWidth >= 4 ? HWY_AVX3 : HWY_AVX3_DL);

template <class D>
HWY_INLINE hn::Vec<D> Load(D d, const std::byte* from) {
  return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(from));
}

template <class D>
HWY_INLINE void Store(hn::Vec<D> v, D d, std::byte* to) {
  hn::StoreU(v, d, reinterpret_cast<hn::TFromD<D>*>(to));
}

template <class D>
HWY_INLINE hn::Mask<D> MaskOf(D d, uint64_t bits) {
  return hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits));
}

template <Transfer kTransfer, class D>
HWY_INLINE hn::Vec<D> Shuffle(D d, hn::Vec<D> v, uint64_t bits) {
  constexpr int kWidth = sizeof(hn::TFromD<D>);
  constexpr int kLanes = hn::MaxLanes(D());
  if constexpr (kTransfer == kBlend) {
    return v;
  } else if constexpr (kHasInstruction<kWidth> && kTransfer == kCompress) {
    return hn::Compress(v, MaskOf(d, bits));
  } else if constexpr (kHasInstruction<kWidth>) {
    return hn::Expand(v, MaskOf(d, bits));
  } else if constexpr (kLanes * kWidth <= 16) {
    const hn::Repartition<uint8_t, D> bytes;
    const auto indices =
        hn::Load(bytes, kShuffles<kTransfer, uint8_t, kLanes, kWidth>[bits].data());
    return hn::BitCast(d, hn::TableLookupBytes(hn::BitCast(bytes, v), indices));
  } else {
    const hn::Repartition<uint32_t, D> parts;
    const auto& row = kShuffles<kTransfer, uint32_t, kLanes, kWidth / 4>[bits];
    const auto indices = hn::IndicesFromVec(parts, hn::Load(parts, row.data()));
    return hn::BitCast(d, hn::TableLookupLanes(hn::BitCast(parts, v), indices));
  }
}

// Transfers the elements under one word, and may touch 64 on either side.
template <Transfer kTransfer, int kWidth>
HWY_INLINE void TransferVectors(const std::byte* from, uint64_t word, std::byte* to) {
  constexpr bool kTable = kTransfer != kBlend && !kHasInstruction<kWidth>;
  const hn::CappedTag<hwy::UnsignedFromSize<kWidth>, kTable ? 8 : 64> d;
  constexpr int kLanes = hn::MaxLanes(d);
#pragma GCC unroll 8
  for (int i = 0; i < 64; i += kLanes) {
    const uint64_t bits = word >> i & ~uint64_t{0} >> (64 - kLanes);
    const auto v = Shuffle<kTransfer>(d, Load(d, from), bits);
    if constexpr (kTransfer == kCompress) {
      Store(v, d, to);
    } else {
      Store(hn::IfThenElse(MaskOf(d, bits), v, Load(d, to)), d, to);
    }
    from += (kTransfer == kExpand ? std::popcount(bits) : kLanes) * kWidth;
    to += (kTransfer == kCompress ? std::popcount(bits) : kLanes) * kWidth;
  }
}

// The elements of a word are a whole number of vectors.
HWY_INLINE void CopyWord(const std::byte* from, int64_t width, std::byte* to) {
  const hn::CappedTag<uint8_t, 64> d;
#pragma GCC unroll 8
  for (int64_t i = 0; i < 64 * width; i += hn::MaxLanes(d)) Store(Load(d, from + i), d, to + i);
}

// Both ends of a transfer, where element i of the mask is the rank-th true one.
template <Transfer kTransfer, class Width>
struct Ends {
  const std::byte* From(int64_t i, int64_t rank) const {
    return At(from, kTransfer == kExpand ? rank : i, width.bytes());
  }

  std::byte* To(int64_t i, int64_t rank) const {
    return At(to, kTransfer == kCompress ? rank : i, width.bytes());
  }

  void Move(int64_t i, int64_t rank) const { width.Move(From(i, rank), To(i, rank)); }

  // Asks for the elements of x under a word. On Zen 3 the hardware alone is 15% slower.
  HWY_INLINE void Prefetch(int64_t word) const {
    const std::byte* x = kTransfer == kCompress ? From(word * 64, 0) : To(word * 64, 0);
#pragma GCC unroll 16
    for (int line = 0; line < Width::kFixed; ++line) __builtin_prefetch(x + line * kLine);
  }

  // How many words ahead to prefetch: 2 KiB of elements.
  static constexpr int64_t kAhead = Width::kFixed == 0 ? 0 : 32 / Width::kFixed;

  Width width;
  const void* from;
  void* to;
};

// Lists the positions first, so that the cache misses overlap.
template <Transfer kTransfer, class Width>
void TransferSparse(Ends<kTransfer, Width> ends, const uint64_t* words, int64_t size,
                    int64_t total) {
  // Once a quarter of the lines are wanted, it is faster to ask for them all in order.
  const bool most_lines = total * 4 * kLine >= size * ends.width.bytes();
  uint16_t positions[kMaxMaskedSize / kSparse + 2];
  for (int64_t i = 0, rank = 0; i < size; i += 64) {
    if (most_lines) ends.Prefetch(i / 64 + ends.kAhead);
    uint64_t word = *words++;
    uint16_t* next = positions + rank;
    rank += std::popcount(word);
    // Few words hold more than two, and writing two regardless leaves no branch to mispredict.
    do {
      *next++ = i + std::countr_zero(word);
      word &= word - 1;
      *next++ = i + std::countr_zero(word);
      word &= word - 1;
    } while (word != 0);
  }
  for (int64_t rank = 0; rank < total; ++rank) ends.Move(positions[rank], rank);
}

// Calls visit(i, word) for each word with a true bit, where i is its first position. Prefetching
// follows the same words, so it jumps the gaps of a mask in runs.
template <Transfer kTransfer, class Width, class Visit>
HWY_INLINE void ForEachTrueWord(Ends<kTransfer, Width> ends, const uint64_t* words, int64_t size,
                                Visit visit) {
  uint16_t listed[kMaxMaskedSize / 64 + ends.kAhead];
  const int64_t word_count = (size + 63) / 64;
  int64_t count = 0;
  for (int64_t i = 0; i < word_count; ++i) {
    listed[count] = i;
    count += words[i] != 0;
  }
  std::iota(listed + count, listed + count + ends.kAhead, word_count);
  for (int64_t i = 0; i < count; ++i) {
    ends.Prefetch(listed[i + ends.kAhead]);
    visit(listed[i] * int64_t{64}, words[listed[i]]);
  }
}

// Transfers the true elements from position i. `roomy` says that both ends have 64 more.
template <Transfer kTransfer, class Width>
HWY_INLINE void TransferWord(Ends<kTransfer, Width> ends, int64_t i, uint64_t word, int64_t rank,
                             bool roomy) {
  if (word == ~uint64_t{0})
    return CopyWord(ends.From(i, rank), ends.width.bytes(), ends.To(i, rank));
  if constexpr (kIsLane<Width>) {
    if (roomy) {
      return TransferVectors<kTransfer, Width::kFixed>(ends.From(i, rank), word, ends.To(i, rank));
    }
  }
  for (; word != 0; word &= word - 1) ends.Move(i + std::countr_zero(word), rank++);
}

template <Transfer kTransfer, class Width>
void TransferDense(Ends<kTransfer, Width> ends, const uint64_t* words, int64_t size, int64_t room) {
  int64_t rank = 0;
  ForEachTrueWord(ends, words, size, [&](int64_t i, uint64_t word) HWY_ATTR {
    TransferWord(ends, i, word, rank, i + 64 <= size && rank + 64 <= room);
    rank += std::popcount(word);
  });
}

// Compresses a little at a time into a stage that is aligned as the output is, and writes whole
// lines from there past the cache. That spares reading each line of the output before writing it.
template <class Width>
void CompressPastCache(Ends<kCompress, Width> ends, const uint64_t* words, int64_t size) {
  constexpr int64_t kBurst = 512;  // Bytes. Longer bursts of writes hold up the reads.
  const hn::CappedTag<uint8_t, kLine> d;
  alignas(kLine) uint8_t stage[kBurst + 64 * Width::kFixed + kLine] = {};
  auto* out = static_cast<uint8_t*>(ends.to);
  // stage[begin, end) belongs at `out`.
  int64_t begin = reinterpret_cast<uintptr_t>(out) % kLine;
  int64_t end = begin;
  ForEachTrueWord(ends, words, size, [&](int64_t i, uint64_t word) HWY_ATTR {
    TransferWord(decltype(ends){ends.width, ends.from, stage + end}, i, word, 0, i + 64 <= size);
    end += std::popcount(word) * Width::kFixed;
    if (end < kBurst) return;
    if (begin != 0) {
      std::memcpy(out, stage + begin, kLine - begin);
      out += kLine - begin;
      begin = kLine;
    }
    for (; begin + kLine <= end; begin += kLine, out += kLine) {
      for (size_t at = 0; at < kLine; at += hn::MaxLanes(d)) {
        hn::Stream(hn::Load(d, stage + begin + at), d, out + at);
      }
    }
    std::memcpy(stage, stage + begin, kLine);
    end -= std::exchange(begin, 0);
  });
  std::memcpy(out, stage + begin, end - begin);
  hwy::FlushStream();
}

template <Transfer kTransfer>
int64_t TransferTile(int64_t bytes, const void* from, const uint64_t* words, int64_t size, void* to,
                     int64_t room, Cache cache) {
  int64_t total = 0;
  const int64_t word_count = (size + 63) / 64;
#pragma GCC unroll 4
  for (int64_t i = 0; i < word_count; ++i) total += std::popcount(words[i]);
  // The next tile's words are likely to follow these.
  for (int64_t i = 0; i < word_count; i += 8) __builtin_prefetch(words + word_count + i);
  cpu::VisitWidth(bytes, [=]<class Width>(Width width) {
    const Ends<kTransfer, Width> ends{width, from, to};
    if (total * kSparse <= size) return TransferSparse(ends, words, size, total);
    if constexpr (kTransfer == kCompress && Width::kFixed != 0) {
      if (cache == Cache::kBypass) return CompressPastCache(ends, words, size);
    }
    TransferDense(ends, words, size, room);
  });
  return total;
}

constexpr auto& CompressTile = TransferTile<kCompress>;
constexpr auto& ExpandTile = TransferTile<kExpand>;
constexpr auto& BlendTile = TransferTile<kBlend>;

void FillRun(int bytes, const void* x, int64_t size, void* out) {
  const hn::CappedTag<uint8_t, 64> d;
  constexpr int64_t kVector = hn::MaxLanes(d);
  std::byte pattern[kVector];
  cpu::VisitWidth(bytes, [&](auto width) {
    if constexpr (decltype(width)::kFixed != 0) {
      for (int64_t i = 0; i < kVector; i += width.bytes()) width.Move(At(x, 0, 1), pattern + i);
    }
  });
  const auto v = Load(d, pattern);
  const int64_t total = size * bytes;
  int64_t i = 0;
  for (; i + kVector <= total; i += kVector) Store(v, d, At(out, i, 1));
  std::memcpy(At(out, i, 1), pattern, total - i);
}

template <class Width>
void ReverseAll(Width width, const void* x, int64_t size, void* out) {
  int64_t i = 0;
  if constexpr (kIsLane<Width>) {
    const hn::ScalableTag<hwy::UnsignedFromSize<Width::kFixed>> d;
    constexpr int64_t kLanes = hn::MaxLanes(d);
    for (; i + kLanes <= size; i += kLanes) {
      const auto v = Load(d, At(x, 1 - kLanes - i, width.bytes()));
      Store(hn::Reverse(d, v), d, At(out, i, width.bytes()));
    }
  }
  for (; i < size; ++i) width.Move(At(x, -i, width.bytes()), At(out, i, width.bytes()));
}

void ReverseRun(int bytes, const void* x, int64_t size, void* out) {
  cpu::VisitWidth(bytes, [=](auto width) { ReverseAll(width, x, size, out); });
}

}  // namespace
}  // namespace tensift::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensift::kernels::simd {

HWY_EXPORT(CompressTile);
HWY_EXPORT(ExpandTile);
HWY_EXPORT(BlendTile);
HWY_EXPORT(FillRun);
HWY_EXPORT(ReverseRun);

int64_t Compress(int64_t width, const void* x, const uint64_t* words, int64_t size, void* out,
                 int64_t room, Cache cache) {
  return HWY_DYNAMIC_DISPATCH(CompressTile)(width, x, words, size, out, room, cache);
}

int64_t Expand(int64_t width, const void* values, const uint64_t* words, int64_t size, void* x,
               int64_t room) {
  return HWY_DYNAMIC_DISPATCH(ExpandTile)(width, values, words, size, x, room, Cache::kUse);
}

void Blend(int64_t width, const void* values, const uint64_t* words, int64_t size, void* x) {
  HWY_DYNAMIC_DISPATCH(BlendTile)(width, values, words, size, x, size, Cache::kUse);
}

void Fill(int width, const void* x, int64_t size, void* out) {
  HWY_DYNAMIC_DISPATCH(FillRun)(width, x, size, out);
}

void Reverse(int width, const void* x, int64_t size, void* out) {
  HWY_DYNAMIC_DISPATCH(ReverseRun)(width, x, size, out);
}

}  // namespace tensift::kernels::simd
#endif
