// Shuffles that stand in for the compress and expand instructions of AVX-512.
#pragma once

#include <array>

namespace tensift::kernels::simd {

enum class Transfer { kCompress, kExpand, kBlend, kBlendConstant };

constexpr bool NeedsShuffle(Transfer transfer) {
  return transfer == Transfer::kCompress || transfer == Transfer::kExpand;
}

// For each mask of kLanes bits, the indices that move its true lanes to the front (kCompress) or
// back from there (kExpand). A lane is kParts indices wide.
template <Transfer kTransfer, class Index, int kLanes, int kParts>
alignas(64) inline constexpr auto kShuffles = [] {
  std::array<std::array<Index, kLanes * kParts>, 1 << kLanes> table{};
  for (int mask = 0; mask < 1 << kLanes; ++mask) {
    for (int lane = 0, rank = 0; lane < kLanes; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      // NOLINTNEXTLINE(google-readability-casting): it takes the template argument for a cast.
      constexpr bool kCompresses = kTransfer == Transfer::kCompress;
      const int from = kCompresses ? lane : rank;
      const int to = kCompresses ? rank : lane;
      for (int part = 0; part < kParts; ++part) {
        table[mask][to * kParts + part] = static_cast<Index>(from * kParts + part);
      }
      ++rank;
    }
  }
  return table;
}();

}  // namespace tensift::kernels::simd
