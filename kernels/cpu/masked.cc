// The primitives that move the elements under a mask.

#include <algorithm>
#include <bit>

#include "kernels/cpu/blocks.h"
#include "kernels/cpu/row_mask.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/strided.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

// A result this large has left the cache by the time that anyone reads it.
constexpr int64_t kUncachedBytes = int64_t{8} << 20;

}  // namespace

void Run(const Positions& positions, Pieces& pieces) {
  constexpr int kWidth = sizeof(int64_t);
  const RowMask mask(kWidth, positions.mask.bits);
  const Layout layout = positions.layout.Merged();
  const bool one_axis = layout.axes.size() == 1;
  mask.Split(pieces, [&](int64_t begin, int64_t end) {
    int64_t* out = positions.out + mask.TrueBefore(begin, positions.mask.counts);
    const int64_t* limit = positions.out + mask.TrueBefore(end, positions.mask.counts);
    mask.ForEachTrueTile(
        begin, end, one_axis, [&](int64_t first, int64_t count, const uint64_t* words) {
          if (!one_axis) {
            int64_t offsets[TileSize(kWidth)];
            ListOffsets(layout, first, count, offsets);
            out +=
                simd::Compress(kWidth, offsets, words, count, out, limit - out, simd::Cache::kUse);
            return;
          }
          const int64_t stride = layout.axes[0].stride;
          const int64_t offset = layout.offset + first * stride;
          for (int64_t i = 0; i < count; i += kWordBits) {
            for (uint64_t word = *words++; word != 0; word &= word - 1) {
              *out++ = offset + (i + std::countr_zero(word)) * stride;
            }
          }
        });
  });
}

void Run(const Compress& compress, Pieces& pieces) {
  const RowMask mask(compress.width, compress.mask.bits);
  const int64_t size = mask.row_size();
  const int64_t bytes = mask.row_bytes();
  const bool large = mask.TrueBefore(mask.rows(), compress.mask.counts) * bytes >= kUncachedBytes;
  const simd::Cache cache = large ? simd::Cache::kBypass : simd::Cache::kUse;
  mask.Split(pieces, [&](int64_t begin, int64_t end) {
    int64_t rank = mask.TrueBefore(begin, compress.mask.counts);
    const int64_t limit = mask.TrueBefore(end, compress.mask.counts);
    if (rank == limit) return;
    Reader x(compress.width, compress.x.data, compress.x.layout);
    mask.ForEachTrueTile(
        begin, end, x.in_place(), [&](int64_t first, int64_t count, const uint64_t* words) {
          rank += simd::Compress(bytes, x.Read(first * size, count * size), words, count,
                                 At(compress.out, rank, bytes), limit - rank, cache);
        });
  });
}

void Run(const Expand& expand, Pieces& pieces) {
  const RowMask mask(expand.width, expand.mask.bits);
  const int64_t bytes = mask.row_bytes();
  mask.Split(pieces, [&](int64_t begin, int64_t end) {
    int64_t rank = mask.TrueBefore(begin, expand.mask.counts);
    const int64_t limit = mask.TrueBefore(end, expand.mask.counts);
    mask.ForEachTrueTile(begin, end, true,
                         [&](int64_t first, int64_t count, const uint64_t* words) {
                           rank += simd::Expand(bytes, At(expand.values, rank, bytes), words, count,
                                                At(expand.x, first, bytes), limit - rank);
                         });
  });
}

void Run(const Blend& blend, Pieces& pieces) {
  const RowMask mask(blend.width, blend.mask);
  const int64_t size = mask.row_size();
  const int64_t bytes = mask.row_bytes();
  mask.Split(pieces, [&](int64_t begin, int64_t end) {
    Reader values(blend.width, blend.values.data, blend.values.layout);
    const bool constant = values.constant();
    const auto visit = [&](int64_t first, int64_t count, const uint64_t* words) {
      // A tile holds all the copies that BlendConstant needs.
      const int64_t rows = constant ? std::min(count, TileSize(bytes)) : count;
      (constant ? simd::BlendConstant : simd::Blend)(bytes, values.Read(first * size, rows * size),
                                                     words, count, At(blend.x, first, bytes));
    };
    mask.ForEachTrueTile(begin, end, constant || values.in_place(), visit);
  });
}

}  // namespace tensift::kernels::cpu
