// Vector loops that move elements without looking at them.

#include <bit>
#include <cstring>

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

// Lists the true bits of a sparse mask, with room to spare for two more. Most words hold two at
// most, and writing two regardless leaves no branch to mispredict.
HWY_INLINE void ListTrue(const uint64_t* words, int64_t size, uint16_t* positions) {
  for (int64_t i = 0; i < size; i += 64) {
    uint64_t word = *words++;
    uint16_t* next = positions;
    positions += std::popcount(word);
    do {
      *next++ = i + std::countr_zero(word);
      word &= word - 1;
      *next++ = i + std::countr_zero(word);
      word &= word - 1;
    } while (word != 0);
  }
}

template <Transfer kTransfer, class Width>
int64_t TransferAll(Width width, const void* source, const uint64_t* words, int64_t size,
                    void* target, int64_t room) {
  // Element i of the mask is the rank-th true one.
  const auto from = [=](int64_t i, int64_t rank) {
    return At(source, kTransfer == kExpand ? rank : i, width.bytes());
  };
  const auto to = [=](int64_t i, int64_t rank) {
    return At(target, kTransfer == kCompress ? rank : i, width.bytes());
  };

  int64_t total = 0;
  for (int64_t i = 0; i * 64 < size; ++i) total += std::popcount(words[i]);
  // With the positions known, the cache misses of a sparse mask overlap.
  constexpr int64_t kSparse = 16;
  if (total * kSparse <= size) {
    uint16_t positions[kMaxMaskedSize / kSparse + 2];
    ListTrue(words, size, positions);
    for (int64_t k = 0; k < total; ++k) width.Move(from(positions[k], k), to(positions[k], k));
    return total;
  }

  for (int64_t i = 0, rank = 0; i < size; i += 64) {
    uint64_t word = *words++;
    if (word == 0) continue;
    if (word == ~uint64_t{0}) {
      CopyWord(from(i, rank), width.bytes(), to(i, rank));
      rank += 64;
      continue;
    }
    if constexpr (kIsLane<Width>) {
      if (i + 64 <= size && rank + 64 <= room) {
        TransferVectors<kTransfer, Width::kFixed>(from(i, rank), word, to(i, rank));
        rank += std::popcount(word);
        continue;
      }
    }
    for (; word != 0; word &= word - 1, ++rank) {
      const int64_t position = i + std::countr_zero(word);
      width.Move(from(position, rank), to(position, rank));
    }
  }
  return total;
}

int64_t TransferTile(Transfer transfer, int64_t bytes, const void* from, const uint64_t* words,
                     int64_t size, void* to, int64_t room) {
  return cpu::VisitWidth(bytes, [=](auto width) {
    if (transfer == kCompress) return TransferAll<kCompress>(width, from, words, size, to, room);
    if (transfer == kExpand) return TransferAll<kExpand>(width, from, words, size, to, room);
    return TransferAll<kBlend>(width, from, words, size, to, room);
  });
}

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

HWY_EXPORT(TransferTile);
HWY_EXPORT(FillRun);
HWY_EXPORT(ReverseRun);

int64_t Compress(int64_t width, const void* x, const uint64_t* words, int64_t size, void* out,
                 int64_t room) {
  return HWY_DYNAMIC_DISPATCH(TransferTile)(Transfer::kCompress, width, x, words, size, out, room);
}

int64_t Expand(int64_t width, const void* values, const uint64_t* words, int64_t size, void* x,
               int64_t room) {
  return HWY_DYNAMIC_DISPATCH(TransferTile)(Transfer::kExpand, width, values, words, size, x, room);
}

void Blend(int64_t width, const void* values, const uint64_t* words, int64_t size, void* x) {
  HWY_DYNAMIC_DISPATCH(TransferTile)(Transfer::kBlend, width, values, words, size, x, size);
}

void Fill(int width, const void* x, int64_t size, void* out) {
  HWY_DYNAMIC_DISPATCH(FillRun)(width, x, size, out);
}

void Reverse(int width, const void* x, int64_t size, void* out) {
  HWY_DYNAMIC_DISPATCH(ReverseRun)(width, x, size, out);
}

}  // namespace tensift::kernels::simd
#endif
