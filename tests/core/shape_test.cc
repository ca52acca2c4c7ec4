#include "core/tensor/shape.h"

#include <vector>

#include "core/tensor/layout.h"
#include "gtest/gtest.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

using ::testing::ElementsAre;

std::vector<int64_t> Offsets(const Layout& layout) {
  std::vector<int64_t> offsets(layout.size());
  for (int64_t i = 0; i < layout.size(); ++i) offsets[i] = layout.OffsetOf(i);
  return offsets;
}

TEST(Shape, PrintsAsAPythonTuple) {
  EXPECT_EQ(FormatShape({}), "()");
  EXPECT_EQ(FormatShape({3}), "(3,)");
  EXPECT_EQ(FormatShape({3, 0}), "(3, 0)");
}

TEST(Shape, RefusesWhatNoTensorCanBe) {
  EXPECT_THAT(CheckShape(Shape(64, 1)), IsOk());
  EXPECT_THAT(CheckShape(Shape(65, 1)), IsRefused(Reason::kInvalidTensor, "65 axes"));
  EXPECT_THAT(CheckShape({2, -1}), IsRefused(Reason::kInvalidTensor, "(2, -1) has a negative"));
  EXPECT_THAT(CheckShape({1LL << 32, 1LL << 32}), IsRefused(Reason::kInvalidTensor, "overflows"));
  EXPECT_THAT(CheckShape({0, 1LL << 40, 1LL << 40}),
              IsRefused(Reason::kInvalidTensor, "overflows"));
}

TEST(Shape, BroadcastsBothWays) {
  EXPECT_EQ(BroadcastShapes({2, 1}, {3}), Shape({2, 3}));
  EXPECT_EQ(BroadcastShapes({}, {0, 1}), Shape({0, 1}));
  EXPECT_EQ(BroadcastShapes({1}, {0}), Shape({0}));
  EXPECT_EQ(BroadcastShapes({2}, {0}), std::nullopt);
}

TEST(Layout, VisitsCoordinatesInRowMajorOrder) {
  EXPECT_THAT(Offsets({.axes = {{2, 1}, {3, 2}}}), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(Offsets({4, {{3, -2}}}), ElementsAre(4, 2, 0));
  EXPECT_THAT(Offsets(Layout::Broadcast({2, 1}, {2, 2, 2})), ElementsAre(0, 0, 1, 1, 0, 0, 1, 1));
}

TEST(Layout, MergesWithoutChangingTheSequence) {
  const Layout layout = Layout::Broadcast({3, 1, 4, 1, 1}, {2, 3, 1, 4, 5, 6});
  EXPECT_THAT(layout.Merged().axes, ElementsAre(Axis{2, 0}, Axis{12, 1}, Axis{30, 0}));
  EXPECT_EQ(Offsets(layout.Merged()), Offsets(layout));
  EXPECT_TRUE(Layout{}.Merged().IsRun());
}

}  // namespace
}  // namespace tensift
