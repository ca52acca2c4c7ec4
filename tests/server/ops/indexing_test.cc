#include <limits>

#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

constexpr Slice kAll;
constexpr Ellipsis kDots;
constexpr NewAxis kNone;

class IndexingTest : public OperationTest {
 protected:
  Result Get(const Arg& x, const Index<Ref>& index) { return Run(op::GetItem{In(x), index}); }
  Result Set(const Arg& x, const Index<Ref>& index, const Arg& value) {
    return Run(op::SetItem{In(x), index, Value(value)});
  }
};

TEST_F(IndexingTest, SlicesAsPythonDoes) {
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  EXPECT_THAT(Get(Range({4}), {Slice{.stop = 0}}), Is(Range({0})));
  EXPECT_THAT(Get(Range({4}), {kAll}), Is("[0,1,2,3]"));
  EXPECT_THAT(Get(Range({5}), {Slice{.step = -2}}), Is("[4,2,0]"));
  EXPECT_THAT(Get(Range({5}), {Slice{-2, -9, -1}}), Is("[3,2,1,0]"));
  EXPECT_THAT(Get(Range({3, 2}), {Slice{kMost, kLeast, kLeast}}), Is("[[4,5]]"));
  EXPECT_THAT(Get(Range({3, 2}), {Slice{kLeast, kMost, kMost}}), Is("[[0,1]]"));
  EXPECT_THAT(Set(Range({4}), {Slice{-9, 3, 2}}, 9), Is("[9,1,9,3]"));
  EXPECT_THAT(Set(Range({4}), {Slice{3, 0, 2}}, 9), Is("[0,1,2,3]"));
}

TEST_F(IndexingTest, AddsAndDropsAxes) {
  EXPECT_THAT(Get(Range({2, 3}), {-1, kDots, kNone}), Is("[[3],[4],[5]]"));
  EXPECT_THAT(Get(Range({2, 3}), {1, In("2")}), Is("5"));
  EXPECT_THAT(Get("7", {}), Is("7"));
  EXPECT_THAT(Get("7", {true}), Is("[7]"));
  EXPECT_THAT(Get(Range({2}), {false}), Is(Range({0, 2})));
  EXPECT_THAT(Set(Range({2, 3}), {1, false, 2}, 9), Is("[[0,1,2],[3,4,5]]"));
  EXPECT_THAT(Set(Range({2, 3}), {true, 1, kNone, true}, "[7,8,9]"), Is("[[0,1,2],[7,8,9]]"));
  EXPECT_THAT(Set(Range({2, 3}), {1, kDots, kNone}, "[[7],[8],[9]]"), Is("[[0,1,2],[7,8,9]]"));
  EXPECT_THAT(Set(Range({2, 3}), {In("[[[1]]]"), true}, 9), Is("[[0,1,2],[9,9,9]]"));
  EXPECT_THAT(Set(Range({2, 3}), {kDots, 0}, "[[[7,8]]]"), Is("[[7,1,2],[8,4,5]]"));
}

TEST_F(IndexingTest, PlacesTheArraysAxes) {
  const Tensor x = Range({2, 3, 4});
  EXPECT_THAT(Get(x, {kAll, In("[0,1]"), In("[0,1]")}), Is("[[0,5],[12,17]]"));
  EXPECT_THAT(Get(x, {kAll, In("[0,1]"), kDots, In("[0,1]")}), Is("[[0,12],[5,17]]"));
  EXPECT_THAT(Get(x, {1, kAll, In("[True,False,False,True]")}), Is("[[12,16,20],[15,19,23]]"));
  EXPECT_THAT(Get(x, {In("[[0],[1]]"), In("[True,False,True]"), -1}), Is("[[3,11],[15,23]]"));
  EXPECT_THAT(Get(x, {0, 0, In(Array("[-1,0]", kInt8))}), Is("[3,0]"));
}

TEST_F(IndexingTest, WritesThroughArrays) {
  EXPECT_THAT(Set(Range({5}), {In("[0,1,0,1]")}, "[6,7,8,9]"), Is("[8,9,2,3,4]"));
  EXPECT_THAT(Set(Range({2, 3}), {In("[1,0]"), In("[2,0]")}, "[8,9]"), Is("[[9,1,2],[3,4,8]]"));
  EXPECT_THAT(Set(Range({2, 2, 2}), {In("[1,0]"), kDots, In("[0,1]")}, 9),
              Is("[[[0,9],[2,9]],[[9,5],[9,7]]]"));
  EXPECT_THAT(Set(Range({2, 2}, kFloat32), {1}, "[True,2]"), Is("[[0,1],[1,2]]", kFloat32));
}

TEST_F(IndexingTest, WritesThroughAMaskOverAPart) {
  EXPECT_THAT(Set(Range({2, 3}), {1, In("[True,False,True]")}, 9), Is("[[0,1,2],[9,4,9]]"));
  EXPECT_THAT(Set(Range({2, 3}), {1, In("[True,False,True]")}, "[7,8]"), Is("[[0,1,2],[7,4,8]]"));
  EXPECT_THAT(Set(Range({2, 3}), {In("[False,True]"), Slice{.step = -2}}, "[7,8]"),
              Is("[[0,1,2],[8,4,7]]"));
}

TEST_F(IndexingTest, ReadsTheValueBeforeWriting) {
  const Program program{{{"x", Range({4})}},
                        {{op::GetItem{{"x"}, {kDots}}, "same"},
                         {op::SetItem{{"x"}, {Slice{.step = -1}}, Ref{"same"}}}}};
  EXPECT_THAT(Result(Execute(program).value().at("result")), Is("[3,2,1,0]"));
}

TEST_F(IndexingTest, ReadsTheIndexBeforeWriting) {
  const Ref x = In("[1,2,0]");
  EXPECT_THAT(Run(op::SetItem{x, {x}, Value("[7,8,9]")}), Is("[9,7,8]"));
}

TEST_F(IndexingTest, RefusesAsNumPyDoes) {
  const Tensor x = Range({4});
  constexpr auto kFourOfFour = "index 4 is out of bounds for axis 0 with size 4";
  EXPECT_THAT(Get(x, {In("[0,4,5]")}), IsRefused(kInvalidIndex, kFourOfFour));
  EXPECT_THAT(Get(x, {4}), IsRefused(kInvalidIndex, kFourOfFour));
  EXPECT_THAT(Set(x, {In("[-5]")}, 1), IsRefused(kInvalidIndex, "index -5"));
  for (const char* huge : {"[18446744073709551615]", "18446744073709551615"}) {
    EXPECT_THAT(Get(x, {In(huge)}), IsRefused(kInvalidIndex, "index 18446744073709551615"));
  }
  EXPECT_THAT(Get(x, {In("[True,False]")}), IsRefused(kInvalidIndex, "has size 4, not 2"));
  EXPECT_THAT(Get(x, {0, 0}), IsRefused(kInvalidIndex, "too many indices"));
  EXPECT_THAT(Get(x, {kDots, kDots}), IsRefused(kInvalidIndex, "one ellipsis"));
  EXPECT_THAT(Get(x, {Slice{.step = 0}}), IsRefused(kInvalidValue, "step cannot be zero"));
  EXPECT_THAT(Get(x, {In("[1.0]")}), IsRefused(kInvalidIndex, "has dtype float64"));
  EXPECT_THAT(Get(x, Index<Ref>(64, kNone)), IsRefused(kInvalidIndex, "65 axes"));
  EXPECT_THAT(Get(Range({4, 4}), {In("[0,1]"), In("[0,1,2]")}),
              IsRefused(kInvalidIndex, "shapes (2,), (3,), which do not broadcast"));
  EXPECT_THAT(Set(x, {kAll}, "[1,2]"), IsRefused(kShapeMismatch, "value shape (2,)"));
  EXPECT_THAT(Set("[1]", {In("[True]")}, "[[2]]"), IsRefused(kWrongDtype, "at most one axis"));
}

}  // namespace
}  // namespace tensift::ops
