#include "tests/kernels/cases.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "core/tensor/cast.h"
#include "kernels/primitives.h"

namespace tensift::kernels {
namespace {

constexpr int kPatterns = static_cast<int>(Pattern::kRuns) + 1;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Where casts round to even, underflow, overflow or wrap.
constexpr double kAwkward[] = {
    0,           0.5,     1 + 0x1p-8, 1 + 0x1p-11,
    1 + 0x3p-11, 0x1p-25, 0x3p-25,    1e-40,
    127,         128,     255.9,      32768,
    65519,       65520,   0x1p31,     0x1p31 - 1,
    0x1p32,      0x1p53,  0x1p63,     0x1p64,
    3.4e38,      1e300,   kInfinity,  std::numeric_limits<double>::quiet_NaN()};

}  // namespace

std::vector<uint64_t> Words(const Flags& flags) {
  std::vector<uint64_t> words(CeilDiv(std::ssize(flags), kWordBits));
  for (size_t i = 0; i < flags.size(); ++i) words[i / 64] |= uint64_t{flags[i]} << i % 64;
  return words;
}

std::vector<int64_t> BlockCounts(const Flags& flags) {
  std::vector<int64_t> counts;
  int64_t total = 0;
  for (size_t i = 0; i < flags.size(); total += flags[i++]) {
    if (i % kBlockBits == 0) counts.push_back(total);
  }
  counts.push_back(total);
  return counts;
}

std::vector<int64_t> Offsets(const Layout& layout) {
  std::vector<int64_t> offsets(layout.size());
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = layout.OffsetOf(i);
  return offsets;
}

int64_t Reach(const Layout& layout) {
  int64_t last = layout.offset;
  for (const Axis& axis : layout.axes) last += std::max<int64_t>(0, (axis.size - 1) * axis.stride);
  return last + 1;
}

Bytes Take(const Bytes& x, int width, const std::vector<int64_t>& offsets) {
  Bytes taken(offsets.size() * width);
  for (size_t i = 0; i < offsets.size(); ++i) {
    std::memcpy(&taken[i * width], &x[offsets[i] * width], width);
  }
  return taken;
}

void Deposit(const Bytes& values, int width, const std::vector<int64_t>& offsets, Bytes& x) {
  for (size_t i = 0; i < offsets.size(); ++i) {
    std::memcpy(&x[offsets[i] * width], &values[i * width], width);
  }
}

std::vector<int64_t> TestMask::TruePositions() const {
  const Flags flags = Sequence();
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < std::ssize(flags); ++i) {
    if (flags[i]) positions.push_back(i);
  }
  return positions;
}

std::ostream& operator<<(std::ostream& out, const Case& test) {
  return out << "width " << test.width << ", shape " << FormatShape(test.shape) << ", repeats "
             << test.repeats << ", pattern " << static_cast<int>(test.pattern) << ' ';
}

std::string Describe(const Layout& layout) {
  std::string text = absl::StrCat("at ", layout.offset);
  for (const Axis& axis : layout.axes) absl::StrAppend(&text, ", ", axis.size, " by ", axis.stride);
  return text + ' ';
}

std::vector<int64_t> Lengths() {
  std::vector<int64_t> lengths(66);
  std::iota(lengths.begin(), lengths.end(), 1);
  for (const int64_t seam : {128, 192, 256, 512, 1024, 4096, 16384}) {
    lengths.insert(lengths.end(), {seam - 1, seam, seam + 1});
  }
  return lengths;
}

// SplitMix64.
uint64_t Random::Next() {
  uint64_t z = state_ += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

Bytes Random::Noise(int64_t bytes) {
  Bytes noise(bytes + sizeof(uint64_t));
  for (int64_t i = 0; i < bytes; i += sizeof(uint64_t)) {
    const uint64_t word = Next();
    std::memcpy(&noise[i], &word, sizeof(word));
  }
  noise.resize(bytes);
  return noise;
}

Bytes Random::Numbers(DType dtype, int64_t size) {
  if (dtype == DType::kComplex64) return Numbers(DType::kFloat32, 2 * size);
  if (dtype == DType::kComplex128) return Numbers(DType::kFloat64, 2 * size);
  Bytes numbers = Noise(size * Width(dtype));
  VisitDType(dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < size; ++i) {
      // Long stretches of small numbers reach the paths that only those take.
      const int64_t kind = i / 1000 % 2 == 1 ? 0 : Below(3);
      if (kind == 2) continue;
      const double value = kind == 0 ? 0.75 * Below(4) : kAwkward[Below(std::size(kAwkward))];
      const T number = Convert<T>(Below(2) ? value : -value);
      std::memcpy(&numbers[i * sizeof(T)], &number, sizeof(T));
    }
  });
  return numbers;
}

Flags Random::Bits(int64_t size, Pattern pattern) {
  constexpr int kPercent[] = {0, 100, 1, 6, 50, 99};
  Flags flags(size);
  bool run = Below(2);
  for (uint8_t& flag : flags) {
    if (pattern == Pattern::kRuns) {
      flag = run ^= Below(200) == 0;
    } else {
      flag = Below(100) < kPercent[static_cast<int>(pattern)];
    }
  }
  return flags;
}

Shape Random::SmallShape(int max_rank, int64_t max_size) {
  constexpr int64_t kSizes[] = {1, 2, 2, 3, 3, 4, 5, 7, 16, 17, 33, 64, 65, 100, 300, 5000};
  Shape shape(1 + Below(max_rank));
  do {
    for (int64_t& size : shape) size = kSizes[Below(std::size(kSizes))];
  } while (ElementCount(shape) > max_size);
  return shape;
}

Layout Random::View(const Shape& shape, bool may_repeat) {
  constexpr int64_t kSteps[] = {1, 1, 1, -1, 2, -3, 0, 0};
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (Below(4) == 0) std::swap(order[0], order[Below(std::ssize(order))]);

  Layout layout;
  layout.axes.resize(shape.size());
  int64_t span = 1;
  for (const size_t axis : order) {
    const int64_t stride = span * kSteps[Below(may_repeat ? 8 : 6)];
    layout.axes[axis] = {shape[axis], stride};
    if (stride < 0) layout.offset -= (shape[axis] - 1) * stride;
    if (stride != 0) span = shape[axis] * std::abs(stride) + (Below(4) == 0);
  }
  return layout;
}

std::vector<Case> Random::Cases() {
  using enum Pattern;
  const auto any_pattern = [&] { return static_cast<Pattern>(Below(kPatterns)); };
  std::vector<Case> cases;
  for (const int width : {1, 2, 4, 8, 16}) {
    for (const int64_t length : Lengths()) {
      cases.push_back({width, {length}, true, 0, length <= 64 ? any_pattern() : kHalf});
    }
    for (int pattern = 0; pattern < kPatterns; ++pattern) {
      cases.push_back({width, {20001}, true, 0, static_cast<Pattern>(pattern)});
    }
    for (const int64_t row : {2, 3, 4, 5, 9, 17, 33, 65, 256, 257}) {
      cases.push_back({width, {130, row}, true, 0b10, row % 2 ? kHalf : kDense});
      cases.push_back({width, {130, row}, true, 0b01, kHalf});
    }
    // About the rows and the columns that one of a GPU's warps takes.
    for (const Shape& shape : {Shape{3, 1025, 3}, Shape{2, 1100, 6}, Shape{2, 5, 4099}}) {
      cases.push_back({width, shape, Below(2) == 0, 0b101, kHalf});
    }
    cases.push_back({width, {9, 2049}, true, 0b01, kHalf});
    cases.push_back({width, {4100, 4}, true, 0b10, kHalf});
    for (int i = 0; i < 100; ++i) {
      cases.push_back({width, SmallShape(4, 20000), Below(4) == 0, Next() % 16, any_pattern()});
    }
    cases.push_back({width, {LargeSize(width)}, true, 0, kHalf});
  }
  const int64_t large = LargeSize(16);
  cases.push_back({16, {large}, false, 0, kSparse});
  cases.push_back({16, {large}, false, 1, kAll});
  cases.push_back({16, {large / 3, 3}, false, 0b10, kRuns});
  cases.push_back({16, {3, large / 3}, false, 0b01, kDense});
  cases.push_back({8, {7, 11, large / 1000, 26}, false, 0b0101, kHalf});
  cases.push_back({8, {7, 11, large / 1000, 26}, false, 0b1010, kHalf});
  return cases;
}

Operand Random::Elements(const Case& test, bool may_repeat) {
  // Operands need not agree on their axes.
  Shape shape = test.shape;
  if (Below(4) == 0) std::ranges::reverse(shape);
  const Layout layout = test.contiguous ? Layout::Contiguous(test.size()) : View(shape, may_repeat);
  return {test.width, Noise(Reach(layout) * test.width), layout};
}

TestMask Random::Mask(const Case& test) {
  Shape own = test.shape;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (test.repeats >> axis & 1) own[axis] = 1;
  }
  return {Bits(ElementCount(own), test.pattern), Layout::Broadcast(own, test.shape)};
}

}  // namespace tensift::kernels
