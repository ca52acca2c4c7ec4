// Vector loops that move elements without looking at them.

#include <bit>
#include <cstring>
#include <utility>

#include "hwy/cache_control.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/simd/shuffles.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/spans.h"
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

template <class Width>
constexpr bool kIsLane = Width::kFixed >= 1 && Width::kFixed <= 8;

// The targets with AVX-512 are tuned on Zen 4, the others on Zen 3, and both on Ice Lake.
constexpr bool kAvx512 = HWY_TARGET <= HWY_AVX3;

// Highway's own Compress and Expand are several times slower than a table where they are no
// instruction.
template <int kWidth>
constexpr bool kHasInstruction = HWY_TARGET <= (kWidth >= 4 ? HWY_AVX3 : HWY_AVX3_DL);

// A mask is sparse if its spans have at most so many true bits on average. On Zen 3 the two loops
// are level at about 1% true for one or two bytes, 2% for four, and 5% for eight. On Zen 4, with an
// instruction for bytes, the dense one is a third faster at 1%.
template <class Width>
constexpr int64_t kSparse =
    Width::kFixed == 1 ? (kHasInstruction<1> ? 2 : 6) : (Width::kFixed == 4 ? 2 : 3);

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
  if constexpr (!NeedsShuffle(kTransfer)) {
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
HWY_INLINE void TransferVectors(const std::byte*& from, const uint64_t* word, std::byte*& to) {
  constexpr bool kTable = NeedsShuffle(kTransfer) && !kHasInstruction<kWidth>;
  const hn::CappedTag<hwy::UnsignedFromSize<kWidth>, kTable ? 8 : 64> d;
  constexpr int kLanes = hn::MaxLanes(d);
  const uint64_t all = *word;
#pragma GCC unroll 16
  for (int i = 0; i < 64; i += kLanes) {
    // Loading a byte takes one instruction, and shifting it out two.
    const uint64_t bits = kLanes == 8 ? reinterpret_cast<const uint8_t*>(word)[i / 8]
                                      : all >> i & ~uint64_t{0} >> (64 - kLanes);
    const auto v = Shuffle<kTransfer>(d, Load(d, from), bits);
    if constexpr (kTransfer == kCompress) {
      Store(v, d, to);
    } else {
      Store(hn::IfThenElse(MaskOf(d, bits), v, Load(d, to)), d, to);
    }
    if constexpr (kTransfer != kBlendConstant) {
      from += (kTransfer == kExpand ? std::popcount(bits) : kLanes) * int64_t{kWidth};
    }
    to += (kTransfer == kCompress ? std::popcount(bits) : kLanes) * int64_t{kWidth};
  }
}

// The same for a compress of 16-byte elements. Each is written, and overwritten unless it is true:
// with no branch to mispredict, that is 12% faster on Zen 3 than visiting the true ones.
HWY_INLINE void CompressWide(const std::byte* from, uint64_t word, std::byte* to) {
  constexpr int64_t kWidth = 16;
#pragma GCC unroll 64
  for (int i = 0; i < 64; ++i) {
    std::memcpy(to, from + i * kWidth, kWidth);
    to += std::rotr(word, i - 4) & kWidth;  // Bit i, times 16.
  }
}

// `bytes` is a whole number of lines.
HWY_INLINE void CopyLines(const void* from, int64_t bytes, void* to) {
  const hn::CappedTag<uint8_t, kLine> d;
#pragma GCC unroll 8
  for (int64_t i = 0; i < bytes; i += hn::MaxLanes(d))
    Store(Load(d, At(from, i, 1)), d, At(to, i, 1));
}

// Both ends of a transfer, where element i of the mask is the rank-th true one.
template <Transfer kTransfer, class Width>
struct Ends {
  const std::byte* From(int64_t i, int64_t rank) const {
    return At(from, kTransfer == kBlendConstant ? 0 : (kTransfer == kExpand ? rank : i),
              width.bytes());
  }

  std::byte* To(int64_t i, int64_t rank) const {
    return At(to, kTransfer == kCompress ? rank : i, width.bytes());
  }

  // Element i of the end that the mask lies over.
  const std::byte* X(int64_t i) const { return kTransfer == kCompress ? From(i, 0) : To(i, 0); }

  void Move(int64_t i, int64_t rank) const { width.Move(From(i, rank), To(i, rank)); }

  Width width;
  const void* from;
  void* to;
};

// Lists the positions first, so that the cache misses overlap. It goes word by word at any width:
// for bytes at 1% true, that is a quarter faster on Zen 3 than by their longer spans.
template <Transfer kTransfer, class Width, class WordSpans>
void TransferSparse(Ends<kTransfer, Width> ends, const WordSpans& mask) {
  static_assert(WordSpans::kWords == 1);
  uint16_t positions[kMaxMaskedSize / Spans<Width>::kSize * kSparse<Width> + 2];
  uint16_t* end = positions;
  for (const Span& span : mask) {
    const int64_t i = span.first();
    uint64_t word = mask.words[span.word];
    cpu::PrefetchToL2(ends.X(i + std::countr_zero(word)));
    uint16_t* next = std::exchange(end, end + span.total);
    // Few words hold more than two, and writing two regardless leaves no branch to mispredict.
    do {
      *next++ = i + std::countr_zero(word);
      word &= word - 1;
      *next++ = i + std::countr_zero(word);
      word &= word - 1;
    } while (word != 0);
  }
  for (int64_t rank = 0; rank < mask.total; ++rank) ends.Move(positions[rank], rank);
}

// Whether to prefetch an x with no gaps by blocks. A short one may be a stage, with no next block.
// A stage of bytes is as long as any tile, and wastes its prefetches.
template <Transfer kTransfer, class Width>
HWY_INLINE bool GoesByBlocks(int64_t size) {
  if (cpu::OneStreamIsSlow() && size == kMaxMaskedSize) return true;
  if (kAvx512) return false;
  // On Zen 3 a fill gains 18%, a select of 16-byte elements 10%, and the others nothing.
  const bool wide = Width::kFixed == 16 && size * Width::kFixed >= cpu::kPrefetchBlock;
  return !NeedsShuffle(kTransfer) || (kTransfer == kCompress && wide);
}

// Calls visit(span) for each one, and prefetches x.
template <Transfer kTransfer, class Width, class Visit>
HWY_INLINE void ForEachSpan(Ends<kTransfer, Width> ends, const TrueSpans<Width>& mask,
                            Visit visit) {
  const bool gaps = mask.has_gaps();
  const bool by_blocks = !gaps && GoesByBlocks<kTransfer, Width>(mask.size);
  for (const Span& span : mask) {
    if (by_blocks) {
      cpu::PrefetchNextBlock<Spans<Width>::kBytes>(ends.X(span.first()));
    } else if (!kAvx512) {
      PrefetchSpan<Width, Level::kFirst>(ends.X(0), span);
    } else if (gaps) {
      PrefetchSpan<Width, Level::kSecond>(ends.X(0), span);
    }
    visit(span);
  }
}

// The same with no list. Counting then overlaps the wait for x, which saves a tenth on Zen 4.
template <Transfer kTransfer, class Width, class Visit>
HWY_INLINE void ForEachSpan(Ends<kTransfer, Width> ends, Spans<Width> mask, Visit visit) {
  const bool by_blocks = GoesByBlocks<kTransfer, Width>(mask.size);
  mask.ForEach([&](Span span) HWY_ATTR {
    if (by_blocks) cpu::PrefetchNextBlock<Spans<Width>::kBytes>(ends.X(span.first()));
    if (span.total != 0) visit(span);
  });
}

// Transfers the true elements of a span. `roomy` says that both ends have room for all of it.
template <Transfer kTransfer, class Width>
HWY_INLINE void TransferSpan(Ends<kTransfer, Width> ends, const uint64_t* words, Span span,
                             int64_t rank, bool roomy) {
  constexpr int64_t kSize = Spans<Width>::kSize;
  int64_t i = span.first();
  const std::byte* from = ends.From(i, rank);
  std::byte* to = ends.To(i, rank);
  if (span.total == kSize) return CopyLines(from, kSize * ends.width.bytes(), to);
  words += span.word;
  if constexpr (kIsLane<Width>) {
    if (roomy) {
      for (int64_t word = 0; word < Spans<Width>::kWords; ++word) {
        TransferVectors<kTransfer, Width::kFixed>(from, words + word, to);
      }
      return;
    }
  } else if constexpr (Width::kFixed == 16 && kTransfer == kCompress) {
    if (roomy) return CompressWide(from, *words, to);
  }
  for (const int64_t end = rank + span.total; rank < end; i += 64) {
    for (uint64_t word = *words++; word != 0; word &= word - 1) {
      ends.Move(i + std::countr_zero(word), rank++);
    }
  }
}

template <Transfer kTransfer, class Width, class Mask>
HWY_FLATTEN int64_t TransferThroughCache(Ends<kTransfer, Width> ends, const Mask& mask,
                                         int64_t room) {
  int64_t rank = 0;
  ForEachSpan(ends, mask, [&](Span span) HWY_ATTR {
    const bool roomy = span.first() + mask.kSize <= mask.size && rank + mask.kSize <= room;
    TransferSpan(ends, mask.words, span, rank, roomy);
    rank += span.total;
  });
  return rank;
}

// Compresses a little at a time into a stage that is aligned as the output is, and writes whole
// lines from there past the cache. That spares reading each line of the output before writing it.
template <class Width, class Mask>
HWY_FLATTEN int64_t CompressPastCache(Ends<kCompress, Width> ends, const Mask& mask) {
  constexpr int64_t kBurst = 512;  // Bytes. Longer bursts of writes hold up the reads.
  const hn::CappedTag<uint8_t, kLine> d;
  // The stage lies within one page: stores that straddle two halve the speed on Zen 3.
  constexpr size_t kStageBytes = kBurst + Spans<Width>::kBytes + kLine;
  alignas(std::bit_ceil(kStageBytes)) uint8_t stage[kStageBytes] = {};
  auto* out = static_cast<uint8_t*>(ends.to);
  // stage[begin, end) belongs at `out`.
  int64_t begin = reinterpret_cast<uintptr_t>(out) % kLine;
  int64_t end = begin;
  ForEachSpan(ends, mask, [&](Span span) HWY_ATTR {
    TransferSpan(decltype(ends){ends.width, ends.from, stage + end}, mask.words, span, 0,
                 span.first() + mask.kSize <= mask.size);
    end += span.total * Width::kFixed;
    if (end < kBurst) return;
    if (begin != 0) {
      std::memcpy(out, stage + begin, kLine - begin);
      out += kLine - begin;
      begin = kLine;
    }
    for (; begin + kLine <= end; begin += kLine, out += kLine) {
#pragma GCC unroll 4
      for (size_t at = 0; at < kLine; at += hn::MaxLanes(d)) {
        hn::Stream(hn::Load(d, stage + begin + at), d, out + at);
      }
    }
    CopyLines(stage + begin, kLine, stage);
    end -= std::exchange(begin, 0);
  });
  std::memcpy(out, stage + begin, end - begin);
  hwy::FlushStream();
  return (out + end - begin - static_cast<uint8_t*>(ends.to)) / Width::kFixed;
}

template <Transfer kTransfer, class Width, class Mask>
int64_t TransferDense(Ends<kTransfer, Width> ends, const Mask& mask, int64_t room, Cache cache) {
  if constexpr (kTransfer == kCompress && Width::kFixed != 0) {
    if (cache == Cache::kBypass) return CompressPastCache(ends, mask);
  }
  return TransferThroughCache(ends, mask, room);
}

template <Transfer kTransfer, class Width>
int64_t TransferSpans(Ends<kTransfer, Width> ends, Spans<Width> all, int64_t room, Cache cache) {
  if constexpr (kAvx512 && kIsLane<Width>) {
    if (all.seems_dense()) return TransferDense(ends, all, room, cache);
  }
  const TrueSpans<Width> mask(all);
  if (mask.total > mask.count * kSparse<Width>) return TransferDense(ends, mask, room, cache);
  if constexpr (Spans<Width>::kWords == 1) {
    TransferSparse(ends, mask);
  } else {
    TransferSparse(ends, TrueSpans<cpu::RowWidth>({all.words, all.size}));
  }
  return mask.total;
}

template <Transfer kTransfer>
int64_t TransferTile(int64_t bytes, const void* from, const uint64_t* words, int64_t size, void* to,
                     int64_t room, Cache cache) {
  // The next tile's words are likely to follow these.
  for (int64_t i = 0; i < size; i += 8 * kLine) __builtin_prefetch(words + (size + i) / 64);
  return cpu::VisitWidth(bytes, [=]<class Width>(Width width) HWY_ATTR {
    return TransferSpans(Ends<kTransfer, Width>{width, from, to}, {words, size}, room, cache);
  });
}

constexpr auto& CompressTile = TransferTile<kCompress>;
constexpr auto& ExpandTile = TransferTile<kExpand>;
constexpr auto& BlendTile = TransferTile<kBlend>;
constexpr auto& BlendConstantTile = TransferTile<kBlendConstant>;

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
HWY_EXPORT(BlendConstantTile);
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

void BlendConstant(int64_t width, const void* copies, const uint64_t* words, int64_t size,
                   void* x) {
  HWY_DYNAMIC_DISPATCH(BlendConstantTile)(width, copies, words, size, x, size, Cache::kUse);
}

void Fill(int width, const void* x, int64_t size, void* out) {
  HWY_DYNAMIC_DISPATCH(FillRun)(width, x, size, out);
}

void Reverse(int width, const void* x, int64_t size, void* out) {
  HWY_DYNAMIC_DISPATCH(ReverseRun)(width, x, size, out);
}

}  // namespace tensift::kernels::simd
#endif
