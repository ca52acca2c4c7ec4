// Reductions, in the order that Reduce fixes.

#include <algorithm>
#include <bit>
#include <cstring>
#include <thread>

#include "kernels/cpu/interpreter.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/scalar_loops.h"
#include "kernels/cpu/width.h"
#include "kernels/rank.h"

namespace tensift::kernels::cpu {
namespace {

// The partial results that are worked on at a time. On Zen 3, summing long rows a quarter as many
// columns at a time takes a fifth longer.
constexpr int64_t kPartialBytes = 32 * kKiB;

// Strips are narrower where there would otherwise be too few to go round.
int64_t MostColumns(const Reduce& reduce) {
  static const int64_t cores = std::thread::hardware_concurrency();
  const int64_t widest = kPartialBytes / Width(reduce.dtype);
  const int64_t columns = reduce.extent.InBlocksOf(Reduce::kBlock).size();
  return std::clamp(columns / std::max<int64_t>(cores, 1), widest / 4, widest);
}

int64_t CountTrues(const void* bits, int64_t size) {
  const auto* words = static_cast<const uint64_t*>(bits);
  int64_t trues = 0;
  for (; size >= kWordBits; size -= kWordBits) trues += PopCount(*words++);
  return size == 0 ? trues : trues + PopCount(*words << (kWordBits - size));
}

// One thread's work on a *strip*: some neighbouring columns of one block.
//
// Narrow strips are whole rows, so a *group* of neighbouring lanes is one run of positions. The
// partial results of a group lie side by side, lane after lane.
class Reducer {
 public:
  Reducer(const Reduce& reduce, const JoinedTape& joined)
      : reduce_(reduce),
        width_(Width(reduce.dtype)),
        term_width_(Width(reduce.tape.back().type.dtype)),
        most_columns_(MostColumns(reduce)),
        lanes_(reduce.lanes()),
        group_(reduce.extent.inner > most_columns_
                   ? 1
                   : std::clamp<int64_t>(
                         std::bit_floor<uint64_t>(kPartialBytes / width_ / reduce.extent.inner), 1,
                         lanes_)),
        combine_(LoopOf(reduce.function, reduce.dtype)),
        fold_(simd::FoldLoop(reduce.function, reduce.tape.back().type.dtype)),
        interpreter_(joined, reduce.extent.size(),
                     is_one_run() ? 0 : lanes_ * reduce.extent.inner) {}

  // `block` counts through the blocks of all slabs.
  void RunStrip(int64_t block, int64_t first_column) {
    const auto [outer, length, inner] = reduce_.extent;
    const int64_t blocks = CeilDiv(length, Reduce::kBlock);
    const int64_t first_row = block % blocks * Reduce::kBlock;
    first_ = (block / blocks * length + first_row) * inner + first_column;
    rows_ = std::min(Reduce::kBlock, length - first_row);
    columns_ = std::min(most_columns_, inner - first_column);
    trues_ = 0;

    alignas(64) std::byte partials[kPartialBytes];
    CombineGroups(0, group_, partials);
    for (int64_t half = group_ * columns_ / 2; half >= columns_; half /= 2) {
      combine_(partials, At(partials, half, width_), nullptr, half, partials);
    }
    std::memcpy(At(reduce_.out, block * inner + first_column, width_), partials, columns_ * width_);
    if (reduce_.trues) (*reduce_.trues)[block] = trues_;
  }

 private:
  // Whether all of a strip's positions follow one another.
  bool is_one_run() const { return group_ == lanes_ && reduce_.extent.inner <= most_columns_; }

  // What halving leaves in the group from `lane` on, once `remaining` lanes are left.
  void CombineGroups(int64_t lane, int64_t remaining, std::byte* partials) {
    if (remaining == lanes_) return TakeTerms(lane, partials);
    alignas(64) std::byte upper[kPartialBytes];
    CombineGroups(lane, 2 * remaining, partials);
    CombineGroups(lane + remaining, 2 * remaining, upper);
    combine_(partials, upper, nullptr, group_ * columns_, partials);
  }

  void TakeTerms(int64_t lane, std::byte* partials) {
    const int64_t inner = reduce_.extent.inner;
    const int64_t period = group_ * columns_;
    simd::Fill(width_, reduce_.identity.bytes.data(), period, partials);
    int64_t phase = 0;
    const auto take = [&](const void* terms, int64_t size) {
      if (reduce_.trues) trues_ += CountTrues(interpreter_.first_operand(), size);
      for (int64_t done = 0; done < size;) {
        const int64_t count = std::min(size - done, period - phase);
        const int64_t rows = count == period ? (size - done) / period : 1;
        Fold(At(terms, done, term_width_), rows, count, At(partials, phase, width_));
        done += rows * count;
        phase = phase + count == period ? 0 : phase + count;
      }
    };
    if (is_one_run()) return interpreter_.Stream(first_, rows_ * inner, take);
    for (int64_t row = lane; row < rows_; row += lanes_) {
      interpreter_.Stream(first_ + row * inner, std::min(group_, rows_ - row) * columns_, take);
    }
  }

  void Fold(const std::byte* terms, int64_t rows, int64_t count, std::byte* totals) const {
    if (fold_ != nullptr) return fold_(terms, rows, count, totals);
    for (; rows-- > 0; terms += count * width_) combine_(totals, terms, nullptr, count, totals);
  }

  const Reduce& reduce_;
  const int width_;
  const int term_width_;
  const int64_t most_columns_;
  const int64_t lanes_;
  const int64_t group_;
  const simd::Loop combine_;
  const simd::Fold fold_;  // If it is null, the terms have the partial results' dtype.
  Interpreter interpreter_;

  // Of the current strip:
  int64_t first_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t trues_ = 0;
};

}  // namespace

void Run(const Reduce& reduce, Pieces& pieces) {
  const auto [outer, blocks, inner] = reduce.extent.InBlocksOf(Reduce::kBlock);
  const int64_t columns = std::min(inner, MostColumns(reduce));
  const int64_t across = CeilDiv(inner, columns);
  const int64_t strip_size = columns * std::min(reduce.extent.length, Reduce::kBlock);
  const int64_t step = CeilDiv(PieceSize(Width(reduce.tape.back().type.dtype)), strip_size);
  const JoinedTape joined(reduce.tape);
  pieces.Split(outer * blocks * across, step, [&](int64_t begin, int64_t end) {
    Reducer reducer(reduce, joined);
    for (int64_t strip = begin; strip < end; ++strip) {
      reducer.RunStrip(strip / across, strip % across * columns);
    }
  });
}

}  // namespace tensift::kernels::cpu
