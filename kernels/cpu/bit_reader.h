#pragma once

#include <cstdint>

#include "kernels/cpu/pieces.h"
#include "kernels/primitives.h"

namespace tensift::kernels::cpu {

// `count` bits from position `first` of a merged layout, as plain words: in place if they lie so
// already, and otherwise written to `tile`.
const uint64_t* ViewBits(const uint64_t* words, const Layout& layout, int64_t first, int64_t count,
                         uint64_t* tile);

// Shows one thread broadcast bits as plain words, a tile at a time.
class BitReader {
 public:
  static constexpr int64_t kMaxBits = TileSize(1);

  explicit BitReader(const Bits& bits) : words_(bits.words), layout_(bits.layout.Merged()) {}

  // At most kMaxBits, valid until the next call. They start on a word, and end on one or with the
  // sequence. Spare bits are zero.
  const uint64_t* Read(int64_t first, int64_t count) {
    return ViewBits(words_, layout_, first, count, tile_);
  }

 private:
  const uint64_t* words_;
  Layout layout_;
  uint64_t tile_[kMaxBits / kWordBits];
};

}  // namespace tensift::kernels::cpu
