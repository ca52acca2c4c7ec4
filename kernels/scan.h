// What a Scan does for one block. constexpr, so that device code can call it.
#pragma once

#include <cstdint>

#include "kernels/primitives.h"

namespace tensift::kernels {

// `number` is a position of the totals' extent, and so names a block.
template <class T, class Total>
constexpr void ScanBlockOf(const Scan& scan, int64_t number) {
  const auto [outer, length, inner] = scan.extent;
  const int64_t blocks = CeilDiv(length, Scan::kBlock);
  const int64_t column = number % inner;
  const int64_t block = number / inner % blocks;
  const int64_t slab = number / inner / blocks;

  constexpr Total kNothing = -Total{0};  // Added to a float, only -0.0 never changes it.
  Total carries[Scan::kMaxLevels] = {};
  for (int level = 0; level < Scan::kMaxLevels; ++level) {
    const int64_t place = block >> level * Scan::kBlockShift;
    const int64_t places = ((blocks - 1) >> level * Scan::kBlockShift) + 1;
    const auto* sums = static_cast<const Total*>(scan.carries[level]);
    const bool has_earlier = sums != nullptr && place % Scan::kBlock != 0;
    carries[level] = has_earlier ? sums[(slab * places + place - 1) * inner + column] : kNothing;
  }

  const int64_t first = block * Scan::kBlock;
  int64_t at = (slab * length + first) * inner + column;
  Total total = kNothing;
  for (int64_t i = first; i < first + Scan::kBlock && i < length; ++i, at += inner) {
    total += static_cast<const T*>(scan.x)[at];
    if (scan.out == nullptr) continue;
    Total sum = total;
    for (const Total carry : carries) sum += carry;
    static_cast<T*>(scan.out)[at] = static_cast<T>(sum);
  }
  if (scan.totals != nullptr) static_cast<Total*>(scan.totals)[number] = total;
}

constexpr void ScanBlock(const Scan& scan, int64_t number) {
  if (scan.dtype == DType::kInt64) return ScanBlockOf<uint64_t, uint64_t>(scan, number);
  if (scan.dtype == DType::kFloat32) return ScanBlockOf<float, double>(scan, number);
  ScanBlockOf<double, double>(scan, number);
}

}  // namespace tensift::kernels
