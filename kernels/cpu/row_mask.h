#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/cpu/bit_reader.h"
#include "kernels/cpu/pieces.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/rank.h"

namespace tensift::kernels::cpu {

// A mask with one bit for each row. Where a bit repeats along the last axis, the elements under it
// are one row, which moves as a single wide element; otherwise a row is one element. Rows too long
// for that keep their repeated bits, which then come as whole words.
class RowMask {
 public:
  RowMask(int width, const Bits& bits) : bits_{bits.words, bits.layout.Merged()} {
    const Axis last = bits_.layout.axes.back();
    if (last.stride == 0 && last.size * width <= kTileBytes / kWordBits) {
      row_size_ = last.size;
      bits_.layout.axes.pop_back();
      bits_.layout = bits_.layout.Merged();
    }
    row_bytes_ = row_size_ * width;
  }

  int64_t rows() const { return bits_.layout.size(); }
  int64_t row_size() const { return row_size_; }
  int64_t row_bytes() const { return row_bytes_; }

  int64_t TrueBefore(int64_t row, const int64_t* counts) const {
    const auto& axes = bits_.layout.axes;
    return BroadcastRank(bits_.words, counts, axes.data(), static_cast<int>(axes.size()), row);
  }

  void Split(Pieces& pieces, absl::FunctionRef<void(int64_t, int64_t)> piece) const {
    pieces.Split(rows(), PieceSize(row_bytes_), piece);
  }

  // The rows of a tile. Longer ones are faster, if no elements have to be staged.
  int64_t TileRows(bool in_place) const {
    static_assert(simd::kMaxMaskedSize <= BitReader::kMaxBits);
    return in_place ? simd::kMaxMaskedSize : TileSize(row_bytes_);
  }

  // Calls visit(first, count, words) for each tile of rows that has a true one.
  template <class Visit>
  void ForEachTrueTile(int64_t begin, int64_t end, bool in_place, Visit visit) const {
    BitReader reader(bits_);
    ForEachTile(begin, end, TileRows(in_place), [&](int64_t first, int64_t count) {
      const uint64_t* words = reader.Read(first, count);
      const size_t bytes = CeilDiv(count, kWordBits) * sizeof(*words);
      if (std::memcmp(words, kNoBits, bytes) != 0) visit(first, count, words);
    });
  }

 private:
  // To compare a tile's words with, since memcmp has a vector loop.
  static constexpr uint64_t kNoBits[BitReader::kMaxBits / kWordBits] = {};

  Bits bits_;
  int64_t row_size_ = 1;
  int64_t row_bytes_;
};

}  // namespace tensift::kernels::cpu
