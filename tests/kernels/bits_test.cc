// The primitives that make, count and list bits.

#include "core/tensor/cast.h"
#include "kernels/rank.h"
#include "tests/kernels/kernel_test.h"

namespace tensift::kernels {
namespace {

using BitsTest = KernelTest;

TEST_F(BitsTest, PackFindsTheNonZeroElementsOfEveryDType) {
  for (const DType dtype : kAllDTypes) {
    std::vector<int64_t> lengths = Lengths();
    if (Width(dtype) >= 8) lengths.push_back(LargeSize(Width(dtype)));
    for (const int64_t size : lengths) {
      const Bytes x = random_.Numbers(dtype, size);
      Flags flags(size);
      VisitDType(dtype, [&]<class T>(T) {
        const auto* values = reinterpret_cast<const T*>(x.data());
        for (int64_t i = 0; i < size; ++i) flags[i] = Convert<Bool>(values[i]).byte;
      });
      const std::vector<uint64_t> expected = Words(flags);
      uint64_t* words = RoomFor(expected);
      ASSERT_TRUE(Yields(PackBits{dtype, Put(x, Width(dtype)), size, words}, words, expected))
          << size << " of " << Name(dtype);
    }
  }
}

TEST_F(BitsTest, UnpackAndCountAgreeWithTheBits) {
  for (const Case& test : random_.Cases()) {
    if (test.width != 1) continue;
    const Flags flags = random_.Bits(test.size(), test.pattern);
    uint8_t* bytes = RoomFor(flags);
    ASSERT_TRUE(Yields(UnpackBits{Put(Words(flags)), test.size(), bytes}, bytes, flags)) << test;
    const std::vector<int64_t> expected = BlockCounts(flags);
    int64_t* counts = RoomFor(expected);
    ASSERT_TRUE(Yields(CountBits{Put(Words(flags)), test.size(), counts}, counts, expected))
        << test;
  }
}

TEST_F(BitsTest, PositionsListsTheOffsetsOfTrueBits) {
  for (Case test : random_.Cases()) {
    if (test.width < 8) continue;
    test.repeats = 0;
    const TestMask mask = random_.Mask(test);
    const Layout layout = random_.View(test.shape, /*may_repeat=*/true);
    std::vector<int64_t> expected = mask.TruePositions();
    for (int64_t& position : expected) position = layout.OffsetOf(position);
    int64_t* out = RoomFor(expected);
    ASSERT_TRUE(Yields(Positions{PutCounted(mask), layout, out}, out, expected))
        << test << Describe(layout);
  }
}

TEST(RankTest, CountsTheTrueBitsBeforeEveryPositionAndTheEnd) {
  Random random;
  for (int i = 0; i < 200; ++i) {
    const Shape shape = i == 0 ? Shape{2 * kBlockBits} : random.SmallShape(5, 1500);
    const TestMask mask = random.Mask({1, shape, true, i == 0 ? 0 : random.Next(), Pattern::kHalf});
    const std::vector<uint64_t> words = Words(mask.bits);
    const std::vector<int64_t> counts = BlockCounts(mask.bits);
    const Flags flags = mask.Sequence();
    const auto& axes = mask.layout.axes;
    int64_t rank = 0;
    for (size_t position = 0; position <= flags.size(); ++position) {
      ASSERT_EQ(BroadcastRank(words.data(), counts.data(), axes.data(), axes.size(), position),
                rank)
          << position << ' ' << Describe(mask.layout);
      if (position < flags.size()) rank += flags[position];
    }
  }
}

}  // namespace
}  // namespace tensift::kernels
