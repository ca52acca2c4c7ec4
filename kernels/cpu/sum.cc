// Sums and running sums, in the orders that SumBlocks and Scan fix.

#include <algorithm>
#include <span>
#include <type_traits>

#include "kernels/cpu/blocks.h"
#include "kernels/cpu/run.h"
#include "kernels/scan.h"

namespace tensift::kernels::cpu {
namespace {

// The offsets of one block's terms.
using Terms = std::span<const int64_t>;

// Neighbouring sums share a vector, and each still takes its terms in order.
template <class T>
void SumAcross(const T* x, Terms terms, int64_t count, T* out) {
  std::fill_n(out, count, 0);
  for (const int64_t term : terms) {
#pragma omp simd
    for (int64_t j = 0; j < count; ++j) out[j] += x[term + j];
  }
}

template <class T>
T SumAlong(const T* x, Terms terms, bool contiguous) {
  T sum = 0;
  if (std::is_integral_v<T> && contiguous) {  // Integers add up alike in any order.
    const T* run = x + terms[0];
#pragma omp simd reduction(+ : sum)
    for (size_t r = 0; r < terms.size(); ++r) sum += run[r];
  } else {
    for (const int64_t term : terms) sum += x[term];
  }
  return sum;
}

template <class T>
void SumAll(const SumBlocks& sum, Pieces& pieces) {
  constexpr int64_t kVectorSums = 8;
  const Layout kept = sum.kept.Merged();
  const Layout summed = sum.summed.Merged();
  const int64_t sums = kept.size();
  const int64_t length = summed.size();
  const int64_t step = PieceSize(sizeof(T)) / std::min(length, kSumBlock);

  pieces.Split(CeilDiv(length, kSumBlock) * sums, step, [&](int64_t begin, int64_t end) {
    T* out = static_cast<T*>(sum.out) + begin;
    int64_t offsets[kSumBlock];
    ListOffsets(summed, 0, std::min(kSumBlock, length), offsets);
    while (begin < end) {
      const int64_t first_term = begin / sums * kSumBlock;
      const Terms terms(offsets, std::min(kSumBlock, length - first_term));
      // Along one axis, every block has the first one's offsets, shifted.
      const bool one_axis = summed.axes.size() == 1;
      if (!one_axis) ListOffsets(summed, first_term, std::ssize(terms), offsets);
      const int64_t shift = one_axis ? first_term * summed.axes[0].stride : 0;
      const int64_t count = std::min(sums - begin % sums, end - begin);
      ForEachBlock(kept, begin % sums, count, [&](const Block& block) {
        const auto [size, stride] = block.columns;
        for (int64_t row = 0; row < block.rows.size; ++row, out += size) {
          const T* x =
              static_cast<const T*>(sum.x) + (shift + block.offset + row * block.rows.stride);
          if (stride == 1 && size >= kVectorSums) {
            SumAcross(x, terms, size, out);
            continue;
          }
          for (int64_t j = 0; j < size; ++j) {
            out[j] = SumAlong(x + j * stride, terms, summed.IsRun());
          }
        }
      });
      begin += count;
    }
  });
}

}  // namespace

void Run(const SumBlocks& sum, Pieces& pieces) {
  if (sum.dtype == DType::kInt64) return SumAll<uint64_t>(sum, pieces);
  if (sum.dtype == DType::kFloat32) return SumAll<float>(sum, pieces);
  SumAll<double>(sum, pieces);
}

void Run(const Scan& scan, Pieces& pieces) {
  const int64_t step = PieceSize(Width(scan.dtype)) / std::min(scan.extent.length, Scan::kBlock);
  pieces.Split(scan.extent.InBlocksOf(Scan::kBlock).size(), step, [&](int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; ++number) ScanBlock(scan, number);
  });
}

}  // namespace tensift::kernels::cpu
