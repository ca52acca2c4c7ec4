// The shapes, layouts, masks and numbers that the kernel suite sweeps. All are seeded.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tensift::kernels {

using Bytes = std::vector<uint8_t>;

// One byte a bit, as 0 or 1.
using Flags = std::vector<uint8_t>;

std::vector<uint64_t> Words(const Flags& flags);
std::vector<int64_t> BlockCounts(const Flags& flags);

// Every offset of a layout, in order.
std::vector<int64_t> Offsets(const Layout& layout);

// The elements of `x` at `offsets`, and the reverse, in order.
Bytes Take(const Bytes& x, int width, const std::vector<int64_t>& offsets);
void Deposit(const Bytes& values, int width, const std::vector<int64_t>& offsets, Bytes& x);

// Elements in a buffer that ends with the first and the last that the layout names.
struct Operand {
  Bytes Sequence() const { return Take(bytes, width, Offsets(layout)); }

  int width;
  Bytes bytes;
  Layout layout;
};

struct TestMask {
  Flags Sequence() const { return Take(bits, 1, Offsets(layout)); }
  std::vector<int64_t> TruePositions() const;

  Flags bits;
  Layout layout;
};

enum class Pattern { kNone, kAll, kSparse, kThin, kHalf, kDense, kRuns };

struct Case {
  int64_t size() const { return ElementCount(shape); }

  int width;
  Shape shape;
  bool contiguous;   // Whether operands are, or have random layouts.
  uint64_t repeats;  // The axes along which a mask repeats, one bit each.
  Pattern pattern;
};

std::ostream& operator<<(std::ostream& out, const Case& test);
std::string Describe(const Layout& layout);

// Lengths about the ends of vectors, words, blocks and tiles.
std::vector<int64_t> Lengths();

// More than two of the pieces that a CPU's threads share.
constexpr int64_t LargeSize(int width) { return (int64_t{1} << 21) / width + 4321; }

class Random {
 public:
  uint64_t Next();
  int64_t Below(int64_t limit) { return static_cast<int64_t>(Next() % limit); }

  Bytes Noise(int64_t bytes);
  // Small numbers, which often tie; the awkward ones of every dtype; and noise.
  Bytes Numbers(DType dtype, int64_t size);
  Flags Bits(int64_t size, Pattern pattern);

  // Up to `max_rank` axes and `max_size` elements.
  Shape SmallShape(int max_rank, int64_t max_size);
  // Unmerged, with steps, gaps, reversed and swapped axes, and perhaps broadcast ones. Its lowest
  // offset is zero.
  Layout View(const Shape& shape, bool may_repeat);

  // Every width with every length, many small shapes, and a few large ones.
  std::vector<Case> Cases();
  Operand Elements(const Case& test, bool may_repeat = true);
  TestMask Mask(const Case& test);

 private:
  uint64_t state_ = 0;
};

// One more than the highest offset.
int64_t Reach(const Layout& layout);

}  // namespace tensift::kernels
