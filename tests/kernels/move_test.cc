// The primitives that move elements.

#include <algorithm>

#include "tests/kernels/kernel_test.h"

namespace tensift::kernels {
namespace {

using MoveTest = KernelTest;

TEST_F(MoveTest, CompressKeepsTheTrueElementsInOrder) {
  for (const Case& test : random_.Cases()) {
    const Operand x = random_.Elements(test);
    const TestMask mask = random_.Mask(test);
    const Bytes expected = Take(x.Sequence(), test.width, mask.TruePositions());
    void* out = RoomFor(expected, test.width);
    ASSERT_TRUE(Yields(Compress{test.width, Put(x), PutCounted(mask), out}, out, expected))
        << test << Describe(x.layout);
  }
}

// A CPU writes these past its cache, by another path.
TEST_F(MoveTest, CompressMakesResultsOfManyMegabytes) {
  for (const int width : {1, 2, 4, 8, 16}) {
    const int64_t size = 5 * LargeSize(width);
    const Operand x = random_.Elements({width, {size}, true});
    TestMask mask{random_.Bits(size, Pattern::kDense), Layout::Contiguous(size)};
    int64_t at = 0;
    for (const Pattern pattern : {Pattern::kHalf, Pattern::kRuns, Pattern::kThin}) {
      std::ranges::copy(random_.Bits(size / 16, pattern), mask.bits.begin() + at);
      at += size / 16;
    }
    const Bytes expected = Take(x.bytes, width, mask.TruePositions());
    void* out = RoomFor(expected, width);
    EXPECT_TRUE(Yields(Compress{width, Put(x), PutCounted(mask), out}, out, expected))
        << "width " << width;
  }
}

// A CPU picks its loop by how many true bits the parts of a mask hold, so these lie at each border.
TEST_F(MoveTest, MasksOfEvenClustersMoveTheirElements) {
  constexpr int64_t kSize = 17000;
  for (const int width : {1, 2, 4, 8, 16}) {
    const Operand x = random_.Elements({width, {kSize}, true});
    const Operand constant{width, random_.Noise(width), {.axes = {{kSize, 0}}}};
    for (const int64_t period : {64, 128, 256, 512, 5000}) {
      for (const int64_t cluster : std::vector<int64_t>{1, 2, 3, 4, 6, 7, period / 2, period - 1}) {
        TestMask mask{Flags(kSize), Layout::Contiguous(kSize)};
        for (int64_t i = 0; i < kSize; ++i) mask.bits[i] = i % period >= period - cluster;
        SCOPED_TRACE(testing::Message() << cluster << " in " << period << ", width " << width);
        const std::vector<int64_t> positions = mask.TruePositions();
        const Bytes kept = Take(x.bytes, width, positions);
        void* out = RoomFor(kept, width);
        ASSERT_TRUE(Yields(Compress{width, Put(x), PutCounted(mask), out}, out, kept));

        const Bytes before = random_.Noise(kSize * width);
        Bytes after = before;
        Deposit(kept, width, positions, after);
        out = Put(before, width);
        ASSERT_TRUE(Yields(Expand{width, Put(kept, width), PutCounted(mask), out}, out, after));
        out = Put(before, width);
        ASSERT_TRUE(Yields(Blend{width, Put(x), Put(mask), out}, out, after));
        Deposit(Take(constant.Sequence(), width, positions), width, positions, after);
        out = Put(before, width);
        ASSERT_TRUE(Yields(Blend{width, Put(constant), Put(mask), out}, out, after));
      }
    }
  }
}

TEST_F(MoveTest, ExpandWritesTheTrueElementsAlone) {
  for (const Case& test : random_.Cases()) {
    const TestMask mask = random_.Mask(test);
    const std::vector<int64_t> positions = mask.TruePositions();
    const Bytes values = random_.Noise(std::ssize(positions) * test.width);
    Bytes expected = random_.Noise(test.size() * test.width);
    void* x = Put(expected, test.width);
    Deposit(values, test.width, positions, expected);
    const Expand expand{test.width, Put(values, test.width), PutCounted(mask), x};
    ASSERT_TRUE(Yields(expand, x, expected)) << test;
  }
}

TEST_F(MoveTest, BlendWritesTheTrueElementsAlone) {
  for (const Case& test : random_.Cases()) {
    const TestMask mask = random_.Mask(test);
    const std::vector<int64_t> positions = mask.TruePositions();
    const Operand constant{test.width, random_.Noise(test.width), {.axes = {{test.size(), 0}}}};
    const Operand values = random_.Below(3) == 0 ? constant : random_.Elements(test);
    Bytes expected = random_.Noise(test.size() * test.width);
    void* x = Put(expected, test.width);
    Deposit(Take(values.Sequence(), test.width, positions), test.width, positions, expected);
    ASSERT_TRUE(Yields(Blend{test.width, Put(values), Put(mask), x}, x, expected))
        << test << Describe(values.layout);
  }
}

TEST_F(MoveTest, CopyGoesBetweenAnyTwoLayouts) {
  for (const Case& test : random_.Cases()) {
    Case from_case = test;
    from_case.contiguous = random_.Below(4) == 0;
    const Operand from = random_.Elements(from_case);
    Operand to = random_.Elements(test, /*may_repeat=*/false);
    void* out = Put(to.bytes, test.width);
    Deposit(from.Sequence(), test.width, Offsets(to.layout), to.bytes);
    ASSERT_TRUE(Yields(Copy{test.width, Put(from), out, to.layout}, out, to.bytes))
        << test << Describe(from.layout) << Describe(to.layout);
  }
}

TEST_F(MoveTest, CopyFillsARunAndNothingBesideIt) {
  for (const int width : {1, 2, 4, 8, 16}) {
    for (const int64_t size : Lengths()) {
      const Operand constant{width, random_.Noise(2 * width), {1, {{size, 0}}}};
      const Layout run{random_.Below(17), {{size, 1}}};
      Bytes expected = random_.Noise((Reach(run) + 17) * width);
      void* out = Put(expected, width);
      Deposit(constant.Sequence(), width, Offsets(run), expected);
      ASSERT_TRUE(Yields(Copy{width, Put(constant), out, run}, out, expected))
          << Describe(run) << "width " << width;
    }
  }
}

TEST_F(MoveTest, CopyFillsAnyLayout) {
  for (const Case& test : random_.Cases()) {
    const Operand constant{test.width, random_.Noise(test.width), {.axes = {{test.size(), 0}}}};
    Operand to = random_.Elements(test, /*may_repeat=*/false);
    void* out = Put(to.bytes, test.width);
    Deposit(constant.Sequence(), test.width, Offsets(to.layout), to.bytes);
    ASSERT_TRUE(Yields(Copy{test.width, Put(constant), out, to.layout}, out, to.bytes))
        << test << Describe(to.layout);
  }
}

TEST_F(MoveTest, LayoutsWithoutAxesHoldOneElement) {
  const Operand x{4, {1, 2, 3, 4, 5, 6, 7, 8}, {.offset = 1}};
  const Bytes expected = {5, 6, 7, 8};
  void* out = RoomFor(expected, 4);
  EXPECT_TRUE(Yields(Compress{4, Put(x), PutCounted({{1}, {}}), out}, out, expected));
  out = RoomFor(expected, 4);
  EXPECT_TRUE(Yields(Copy{4, Put(x), out, {}}, out, expected));
}

// `count` picks along an axis of `choices`, between outer and inner axes.
struct PickCase {
  int width;
  Shape outer;
  int64_t choices;
  int64_t count;
  Shape inner;
  bool contiguous;
};

class PicksTest : public KernelTest {
 protected:
  std::vector<PickCase> Cases() {
    const int64_t large = LargeSize(16);
    std::vector<PickCase> cases = {
        {16, {}, 1000, large, {}, true},         // Every piece writes every element.
        {16, {2}, 50, large / 3, {3}, false},    // Slabs of several pieces.
        {16, {2}, 2, 3, {large / 2}, false},     // Rows of several pieces.
        {16, {large / 4}, 3, 4, {}, true},       // Many slabs in a piece.
        {16, {}, 20, large / 300, {300}, true},  // Long rows.
        {1, {}, 100000, 20000, {}, true},        // More picks than a tile of offsets.
    };
    for (const int width : {1, 2, 4, 8, 16}) {
      for (int i = 0; i < 80; ++i) {
        const Shape outer = random_.Below(2) ? random_.SmallShape(2, 20) : Shape{};
        const Shape inner = random_.Below(3) ? random_.SmallShape(2, 300) : Shape{};
        cases.push_back(
            {width, outer, 1 + random_.Below(9), 1 + random_.Below(70), inner, i % 2 == 0});
      }
    }
    return cases;
  }

  // Fills in `x` and the offsets that the picks name, in order.
  Picks Pick(const PickCase& test, Bytes& x, std::vector<int64_t>& named) {
    const Shape shape = Concat(test.outer, {test.choices}, test.inner);
    const Layout view =
        test.contiguous ? Layout::Broadcast(shape, shape) : random_.View(shape, false);
    x = random_.Noise(Reach(view) * test.width);
    const auto* picked = view.axes.begin() + test.outer.size();
    const Layout outer{view.offset, {view.axes.begin(), picked}};
    const Layout inner{0, {picked + 1, view.axes.end()}};
    std::vector<int64_t> offsets(test.count);
    for (int64_t& offset : offsets) offset = random_.Below(test.choices) * picked->stride;

    const std::vector<int64_t> columns = Offsets(inner);
    for (const int64_t slab : Offsets(outer)) {
      for (const int64_t offset : offsets) {
        for (const int64_t column : columns) named.push_back(slab + offset + column);
      }
    }
    return {outer, Put(offsets), test.count, inner};
  }
};

TEST_F(PicksTest, GatherReadsEachPick) {
  for (const PickCase& test : Cases()) {
    Bytes x;
    std::vector<int64_t> named;
    const Picks picks = Pick(test, x, named);
    const Bytes expected = Take(x, test.width, named);
    void* out = RoomFor(expected, test.width);
    ASSERT_TRUE(Yields(Gather{test.width, Put(x, test.width), picks, out}, out, expected))
        << Describe(picks.outer) << picks.count << " picks " << Describe(picks.inner) << "width "
        << test.width;
  }
}

TEST_F(PicksTest, ScatterKeepsTheLastWrite) {
  for (const PickCase& test : Cases()) {
    Bytes expected;
    std::vector<int64_t> named;
    const Picks picks = Pick(test, expected, named);
    const Shape shape = Concat(test.outer, {test.count}, test.inner);
    const bool contiguous = picks.size() > 100000 || random_.Below(2) == 0;
    const Operand values = random_.Elements({test.width, shape, contiguous});
    void* x = Put(expected, test.width);
    Deposit(values.Sequence(), test.width, named, expected);
    ASSERT_TRUE(Yields(Scatter{test.width, Put(values), picks, x}, x, expected))
        << Describe(picks.outer) << picks.count << " picks " << Describe(picks.inner) << "width "
        << test.width;
  }
}

TEST_F(PicksTest, ScatterUsesWhatItIsToldOfTheOffsets) {
  for (const int64_t span : {1, 2, 3, 256, 257, 65537}) {
    for (const bool distinct : {false, true}) {
      // They lie either side of zero, and both ends of the span come again and again.
      const int64_t least = -span / 2;
      std::vector<int64_t> named(distinct ? span : 6000);
      for (int64_t i = 0; i < std::ssize(named); ++i) {
        named[i] = distinct ? span - 1 - i : i % 4 < 2 ? i % 2 * (span - 1) : random_.Below(span);
      }
      std::vector<int64_t> offsets = named;
      for (int64_t& offset : offsets) offset += least;
      const Operand values = random_.Elements({4, {std::ssize(named)}, true});
      Bytes expected = random_.Noise(4 * span);
      void* x = Put(expected, 4);
      Deposit(values.bytes, 4, named, expected);
      const Picks picks{{.offset = -least}, Put(offsets), std::ssize(offsets), {}};
      ASSERT_TRUE(Yields(Scatter{4, Put(values), picks, x, span, distinct}, x, expected)) << span;
    }
  }
}

TEST_F(PicksTest, IndexOffsetsWrapsNegativesAndFindsTheFirstBadIndex) {
  constexpr int64_t kSize = 1000;
  constexpr int64_t kBad[] = {kSize, -kSize - 1, INT64_MAX, INT64_MIN};
  for (const Case& test : random_.Cases()) {
    if (test.width != 8) continue;
    const Layout layout = random_.Elements(test).layout;
    const bool is_signed = random_.Below(3) != 0;
    std::vector<int64_t> index(Reach(layout));
    for (int64_t& i : index) i = random_.Below(kSize) - (is_signed ? kSize * random_.Below(2) : 0);
    for (int64_t left = random_.Below(2) * 5; left > 0; --left) {
      index[random_.Below(std::ssize(index))] = left == 1 ? -1 : kBad[random_.Below(4)];
    }
    const Axis axis{kSize, random_.Below(2) ? -3 : int64_t{1} << 33};
    const bool accumulate = random_.Below(2);
    std::vector<int64_t> expected(test.size());
    for (int64_t& offset : expected) offset = random_.Below(1 << 20);
    int64_t* offsets = Put(expected);
    // A bad index that an earlier launch found stays, unless this one comes before it.
    int64_t first_bad = random_.Below(4) ? INT64_MAX : random_.Below(test.size());
    int64_t* found = Put(std::vector{first_bad});

    for (int64_t i = 0; i < test.size(); ++i) {
      const int64_t value = index[layout.OffsetOf(i)];
      const bool good = value < kSize && value >= (is_signed ? -kSize : 0);
      if (!good) first_bad = std::min(first_bad, i);
      if (!accumulate) expected[i] = 0;
      if (good) expected[i] += (value + kSize) % kSize * axis.stride;
    }
    const TypedSource source{is_signed ? DType::kInt64 : DType::kUInt64, Put(index), layout};
    ASSERT_TRUE(Yields(IndexOffsets{source, axis, accumulate, offsets, found}, offsets, expected))
        << test << Describe(layout);
    ASSERT_EQ(*reinterpret_cast<const int64_t*>(Fetch(found, 8).data()), first_bad) << test;
  }
}

}  // namespace
}  // namespace tensift::kernels
