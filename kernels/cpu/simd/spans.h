// How the vector loops walk a mask. All of it is inlined, to be compiled for its caller's target.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "hwy/base.h"
#include "kernels/cpu/simd/simd.h"

namespace tensift::kernels::simd {

inline constexpr int64_t kLine = 64;  // Bytes in a cache line.

// One word of a mask or, for elements of one or two bytes, the words over 512 bytes of them.
struct Span {
  int64_t first() const { return word * int64_t{64}; }

  uint16_t word;
  uint16_t total;  // True bits.
};

// The spans that have a true bit. A loop decides once a span whether to skip, copy or shuffle: for
// each word, that made a select of bytes 10% to 20% slower on Zen 3.
template <class Width>
struct TrueSpans {
  static constexpr int64_t kWords =
      Width::kFixed == 1 || Width::kFixed == 2 ? 8 / Width::kFixed : 1;
  static constexpr int64_t kSize = kWords * 64;
  static constexpr int64_t kBytes = kSize * Width::kFixed;  // Zero for rows.
  // How many spans ahead to prefetch: 2 KiB. Half as far is up to 10% slower.
  static constexpr int64_t kAhead = kBytes == 0 ? 0 : 2048 / kBytes;

  HWY_INLINE TrueSpans(const uint64_t* mask, int64_t mask_size) : words(mask), size(mask_size) {
    const int64_t word_count = (size + 63) / 64;
    int64_t first = 0;
    for (; first + kWords <= word_count; first += kWords) Add(first, kWords);
    if (first < word_count) Add(first, word_count - first);
    for (int64_t i = 0; i < kAhead; ++i) spans[count + i].word = word_count + i * kWords;
  }

  HWY_INLINE void Add(int64_t first, int64_t length) {
    int64_t ones = 0;
#pragma GCC unroll 8
    for (int64_t i = 0; i < length; ++i) ones += std::popcount(words[first + i]);
    spans[count] = {static_cast<uint16_t>(first), static_cast<uint16_t>(ones)};
    count += ones != 0;
    total += ones;
  }

  const Span* begin() const { return spans; }
  const Span* end() const { return spans + count; }

  bool has_gaps() const { return count * kSize * 8 < size * 7; }

  const uint64_t* words;
  int64_t size;
  int64_t total = 0;
  int64_t count = 0;
  // Those past `count` stand for what follows the mask, which a prefetch may reach.
  Span spans[kMaxMaskedSize / kSize + kAhead];
};

// Asks for the elements under a later span, and so jumps the gaps of a mask in runs.
template <class Spans>
HWY_INLINE void PrefetchSpan(const std::byte* x, const Span& current) {
  x += (&current)[Spans::kAhead].first() * (Spans::kBytes / Spans::kSize);
#pragma GCC unroll 16
  for (int64_t at = 0; at < Spans::kBytes; at += kLine) __builtin_prefetch(x + at);
}

inline constexpr int64_t kPrefetchBlock = int64_t{1} << 16;

// A loop that calls this for every kBytes that it reads has the next block fetched as four streams,
// which keep more misses in flight than one. On Zen 3 a fill is 18% faster than with PrefetchSpan,
// and a select of 16-byte elements 10%.
template <int64_t kBytes>
HWY_INLINE void PrefetchNextBlock(const std::byte* at) {
  constexpr int64_t kStreams = 4;
  const int64_t offset = reinterpret_cast<uintptr_t>(at) % kPrefetchBlock;
  const std::byte* next = at - offset + kPrefetchBlock + offset / kStreams;
#pragma GCC unroll 16
  for (int64_t line = 0; line < kBytes / kLine; ++line) {
    const int64_t stream = line % kStreams * (kPrefetchBlock / kStreams);
    __builtin_prefetch(next + stream + line / kStreams * kLine, /*write=*/0, /*locality=*/2);
  }
}

}  // namespace tensift::kernels::simd
