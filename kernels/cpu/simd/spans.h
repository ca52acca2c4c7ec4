// How the vector loops walk a mask. All of it is inlined, to be compiled for its caller's target.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "hwy/base.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::simd {

using cpu::kLine;

// One word of a mask or, for elements of one or two bytes, the words over 512 bytes of them.
struct Span {
  int64_t first() const { return word * int64_t{64}; }

  uint16_t word;
  uint16_t total;  // True bits.
};

// A mask as spans. A loop decides once a span whether to skip, copy or shuffle: for each word, that
// made a select of bytes 10% to 20% slower on Zen 3.
template <class Width>
struct Spans {
  static constexpr int64_t kWords =
      Width::kFixed == 1 || Width::kFixed == 2 ? 8 / Width::kFixed : 1;
  static constexpr int64_t kSize = kWords * 64;
  static constexpr int64_t kBytes = kSize * Width::kFixed;  // Zero for rows.

  int64_t word_count() const { return (size + 63) / 64; }

  template <class Visit>
  HWY_INLINE void ForEach(Visit visit) const {
    const int64_t end = word_count();
    int64_t first = 0;
    for (; first + kWords <= end; first += kWords) visit(Count(first, kWords));
    if (first < end) visit(Count(first, end - first));
  }

  HWY_INLINE Span Count(int64_t first, int64_t length) const {
    int64_t ones = 0;
#pragma GCC unroll 8
    for (int64_t i = 0; i < length; ++i) ones += std::popcount(words[first + i]);
    return {static_cast<uint16_t>(first), static_cast<uint16_t>(ones)};
  }

  // Whether eight words, evenly spread, each have a true bit. A wrong guess costs only time.
  bool seems_dense() const {
    bool dense = true;
    for (int64_t i = 0; i < 8; ++i) dense &= words[i * word_count() / 8] != 0;
    return dense;
  }

  const uint64_t* words;
  int64_t size;
};

// A list of the spans that have a true bit.
template <class Width>
struct TrueSpans : Spans<Width> {
  using Spans<Width>::kWords, Spans<Width>::kSize, Spans<Width>::kBytes, Spans<Width>::size;
  // How many spans ahead a prefetch may reach: 4 KiB.
  static constexpr int64_t kAhead = kBytes == 0 ? 0 : 4096 / kBytes;

  HWY_INLINE explicit TrueSpans(Spans<Width> all) : Spans<Width>(all) {
    all.ForEach([&](Span span) {
      spans[count] = span;
      count += span.total != 0;
      total += span.total;
    });
    for (int64_t i = 0; i < kAhead; ++i) spans[count + i].word = all.word_count() + i * kWords;
  }

  const Span* begin() const { return spans; }
  const Span* end() const { return spans + count; }

  bool has_gaps() const { return count * kSize * 8 < size * 7; }

  int64_t total = 0;
  int64_t count = 0;
  // Those past `count` stand for what follows the mask, which a prefetch may reach.
  Span spans[kMaxMaskedSize / kSize + kAhead];
};

enum class Level { kFirst, kSecond };  // Of the cache.

// Asks for the elements under a later span, and so jumps the gaps of a mask in runs. The first
// level takes them from 2 KiB ahead: on Zen 3, half as far is up to 10% slower. The second takes
// them from 4 KiB, which on Zen 4 is a quarter faster than the first.
template <class Width, Level kLevel>
HWY_INLINE void PrefetchSpan(const std::byte* x, const Span& current) {
  constexpr bool kToL2 = kLevel == Level::kSecond;
  x += (&current)[TrueSpans<Width>::kAhead / (kToL2 ? 1 : 2)].first() * Width::kFixed;
#pragma GCC unroll 16
  for (int64_t at = 0; at < Spans<Width>::kBytes; at += kLine) {
    kToL2 ? cpu::PrefetchToL2(x + at) : __builtin_prefetch(x + at);
  }
}

}  // namespace tensift::kernels::simd
