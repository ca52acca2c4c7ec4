#include "kernels/cpu/bit_reader.h"

#include <algorithm>

#include "kernels/cpu/blocks.h"

namespace tensift::kernels::cpu {
namespace {

// `count` is from 1 to 64, here and below.
uint64_t LowBits(uint64_t word, int64_t count) {
  return word & ~uint64_t{0} >> (kWordBits - count);
}

uint64_t BitsAt(const uint64_t* words, uint64_t first, int64_t count) {
  const uint64_t* word = words + first / kWordBits;
  const int64_t shift = first % kWordBits;
  uint64_t bits = word[0] >> shift;
  if (shift + count > kWordBits) bits |= word[1] << (kWordBits - shift);
  return LowBits(bits, count);
}

class BitWriter {
 public:
  explicit BitWriter(uint64_t* words) : next_(words) {}

  // `bits` has none set past `count`.
  void Append(uint64_t bits, int64_t count) {
    word_ |= bits << used_;
    used_ += count;
    if (used_ < kWordBits) return;
    *next_++ = word_;
    used_ -= kWordBits;
    word_ = used_ == 0 ? 0 : bits >> (count - used_);
  }

  // `total` bits, made by repeating the lowest `period` of `pattern`.
  void Repeat(uint64_t pattern, int64_t period, int64_t total) {
    for (; total > 0; total -= period) {
      const int64_t count = std::min(period, total);
      Append(LowBits(pattern, count), count);
    }
  }

  // `total` copies of the one bit that fills `bits`.
  void Fill(uint64_t bits, int64_t total) {
    const int64_t head = std::min(total, kWordBits - used_);
    Append(LowBits(bits, head), head);
    next_ = std::fill_n(next_, (total - head) / kWordBits, bits);
    if (const int64_t tail = (total - head) % kWordBits) Append(LowBits(bits, tail), tail);
  }

  void Flush() {
    if (used_ > 0) *next_ = word_;
  }

 private:
  uint64_t* next_;
  uint64_t word_ = 0;
  int64_t used_ = 0;
};

// Each row is one bit, repeated.
void AppendStretched(const uint64_t* words, const Block& block, BitWriter& writer) {
  for (int64_t row = 0; row < block.rows.size; ++row) {
    writer.Fill(0 - BitsAt(words, block.offset + row * block.rows.stride, 1), block.columns.size);
  }
}

// Each row is a range of bits.
void AppendRanges(const uint64_t* words, const Block& block, BitWriter& writer) {
  const int64_t size = block.columns.size;
  if (size < kWordBits && block.rows.stride == 0) {
    uint64_t pattern = BitsAt(words, block.offset, size);
    for (int64_t filled = size; filled < kWordBits; filled *= 2) pattern |= pattern << filled;
    return writer.Repeat(pattern, kWordBits / size * size, block.size());
  }
  for (int64_t row = 0; row < block.rows.size; ++row) {
    ForEachTile(0, size, kWordBits, [&](int64_t first, int64_t count) {
      writer.Append(BitsAt(words, block.offset + row * block.rows.stride + first, count), count);
    });
  }
}

void AppendOneByOne(const uint64_t* words, const Block& block, BitWriter& writer) {
  for (int64_t row = 0; row < block.rows.size; ++row) {
    const int64_t start = block.offset + row * block.rows.stride;
    for (int64_t i = 0; i < block.columns.size; ++i) {
      writer.Append(BitsAt(words, start + i * block.columns.stride, 1), 1);
    }
  }
}

}  // namespace

const uint64_t* ViewBits(const uint64_t* words, const Layout& layout, int64_t first, int64_t count,
                         uint64_t* tile) {
  if (layout.IsRun() && layout.offset == 0 && first % kWordBits == 0)
    return words + first / kWordBits;
  BitWriter writer(tile);
  ForEachBlock(layout, first, count, [&](const Block& block) {
    if (block.columns.stride == 0) return AppendStretched(words, block, writer);
    if (block.columns.stride == 1) return AppendRanges(words, block, writer);
    AppendOneByOne(words, block, writer);
  });
  writer.Flush();
  return tile;
}

}  // namespace tensift::kernels::cpu
