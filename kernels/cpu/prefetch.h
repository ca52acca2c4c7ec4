// Asking for memory before a loop needs it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensift::kernels::cpu {

inline constexpr int64_t kLine = 64;  // Bytes in a cache line.

// Asks for a line in the second-level cache, which keeps more misses in flight than the first. On
// Zen 4 that nearly halves the time of a random gather.
inline void PrefetchToL2(const void* at) { __builtin_prefetch(at, /*write=*/0, /*locality=*/2); }

inline constexpr int64_t kPrefetchBlock = int64_t{1} << 16;  // Bytes.

// A loop that calls this for every kBytes that it reads has the next block fetched as four streams,
// which keep more misses in flight than one.
template <int64_t kBytes>
[[gnu::always_inline]] inline void PrefetchNextBlock(const std::byte* at) {
  constexpr int64_t kStreams = 4;
  const int64_t offset = reinterpret_cast<uintptr_t>(at) % kPrefetchBlock;
  const std::byte* next = at - offset + kPrefetchBlock + offset / kStreams;
#pragma GCC unroll 16
  for (int64_t line = 0; line < kBytes / kLine; ++line) {
    const int64_t stream = line % kStreams * (kPrefetchBlock / kStreams);
    PrefetchToL2(next + stream + line / kStreams * kLine);
  }
}

// Whether the CPU's own prefetcher falls short of PrefetchNextBlock. On Ice Lake, four streams save
// a fifth of a select; Zen 4, with the same instructions, is up to 30% faster left to itself.
inline bool OneStreamIsSlow() {
#ifdef __x86_64__
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

}  // namespace tensift::kernels::cpu
