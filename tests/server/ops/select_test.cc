#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

class SelectTest : public OperationTest {
 protected:
  Result Select(const Arg& x, const Arg& mask, std::optional<int64_t> start_axis = {},
                const Shape& vmap_axes = {}) {
    return Run(op::MaskedSelect{In(x), In(mask), start_axis, vmap_axes});
  }

  Result Grad(const Arg& grad, const Arg& mask, const Shape& x_shape,
              std::optional<int64_t> start_axis = {}, const Shape& vmap_axes = {}) {
    return Run(op::MaskedSelectGrad{In(grad), In(mask), x_shape, start_axis, vmap_axes});
  }
};

TEST_F(SelectTest, BroadcastsBothWays) {
  EXPECT_THAT(Select("[5,6,7]", "[[True],[False],[True]]"), Is("[5,6,7,5,6,7]"));
  EXPECT_THAT(Select("[[1],[2]]", "[True,False,True]"), Is("[1,1,2,2]"));
  EXPECT_THAT(Select(Range({2, 3}), "True"), Is("[0,1,2,3,4,5]"));
  EXPECT_THAT(Select("7", "True"), Is("[7]"));
}

TEST_F(SelectTest, MaySelectNothing) {
  EXPECT_THAT(Select(Range({0, 2}), "[True,True]"), Is(Range({0})));
  EXPECT_THAT(Select(Range({2}), "[False,False]"), Is(Range({0})));
  EXPECT_THAT(Select("[1]", Range({3, 0}, kBool)), Is(Range({0})));
}

TEST_F(SelectTest, TakesAnyNonZeroByteAsTrue) {
  EXPECT_THAT(Select(Range({4}), Raw(kBool, {255, 0, 2, 1})), Is("[0,2,3]"));
}

TEST_F(SelectTest, KeepsBits) {
  const Tensor signalling_nan = Raw(kFloat32, {0x01, 0x23, 0x80, 0xFF});
  EXPECT_THAT(Select(signalling_nan, "[True]"), Is(signalling_nan));
}

TEST_F(SelectTest, SelectsAlongAxes) {
  EXPECT_THAT(Select(Range({3, 2}), "[True,False,True]", 0), Is("[[0,1],[4,5]]"));
  EXPECT_THAT(Select(Range({2, 3}), "[True,False,True]", -1), Is("[[0,2],[3,5]]"));
  EXPECT_THAT(Select(Range({2}), "True", 1), Is("[[0],[1]]"));
}

TEST_F(SelectTest, MapsOverExamples) {
  EXPECT_THAT(Select("[[1,2,3],[4,5,6]]", "[True,False,True]", {}, {0}), Is("[[1,3],[4,6]]"));
  EXPECT_THAT(Select(Range({2, 2, 3}), "[[False,True],[False,False]]", {}, {2, 1}),
              Is("[[[6],[9]],[[7],[10]],[[8],[11]]]"));
  EXPECT_THAT(Select(Range({2, 2, 2}), "[False,True]", 0, {-1}), Is("[[[4,6]],[[5,7]]]"));
}

TEST_F(SelectTest, RefusesWhatDoesNotFit) {
  EXPECT_THAT(Select("[1]", "[1.0]"), IsRefused(kWrongDtype, "mask has dtype float64"));
  EXPECT_THAT(Select(Range({3, 4}), Range({3, 5}, kBool)),
              IsRefused(kShapeMismatch,
                        "step 0 (masked_select): mask shape (3, 5) does not broadcast with x shape "
                        "(3, 4): axis 1 is 5 and 4"));
  EXPECT_THAT(Select(Range({3, 4}), Range({3}, kBool)), IsRefused(kShapeMismatch, "start_axis"));
  EXPECT_THAT(Select(Range({3}), "[True]", 0), IsRefused(kInvalidIndex, "has size 3, not 1"));
  EXPECT_THAT(Select(Range({1}), "[True]", 2), IsRefused(kInvalidAxis, "start_axis is 2"));
  EXPECT_THAT(Select(Range({1, 1}), "True", {}, {0, -2}), IsRefused(kInvalidAxis, "axis 0 twice"));
  EXPECT_THAT(Select(Range({1}), "True", {}, {1}), IsRefused(kInvalidAxis, "has axis 1"));
}

TEST_F(SelectTest, GradientSumsWhereXWasBroadcast) {
  EXPECT_THAT(Grad("[1,2,3,4]", "[True,False,True]", {2, 1}), Is("[[3],[7]]"));
  EXPECT_THAT(Grad("[1j,2,3,4j]", "[[True],[True]]", {2}), Is("[3+1j,2+4j]"));
  EXPECT_THAT(Grad(Array("[100,100]", kInt8), "[True,True]", {}), Is("-56", kInt8));
  EXPECT_THAT(Grad("[True,True]", "[True,True]", {1}), Is("[True]"));
}

TEST_F(SelectTest, GradientSumsHalvesInFloat32) {
  EXPECT_THAT(Grad(Array("[2048,1,1]", kFloat16), "[True,True,True]", {}), Is("2050", kFloat16));
  EXPECT_THAT(Grad(Array("[256,1,1]", kBFloat16), "[True,True,True]", {}), Is("258", kBFloat16));
}

TEST_F(SelectTest, GradientSumsManyBlocks) {
  // The mask is false at 0 alone.
  EXPECT_THAT(Grad(Range({69999}), Range({70000}, kBool), {}), Is("2449895001"));
}

TEST_F(SelectTest, GradientUndoesAxesAndExamples) {
  EXPECT_THAT(Grad("[[1,2]]", "[False,True]", {2, 2}, 0), Is("[[0,0],[1,2]]"));
  EXPECT_THAT(Grad("[[1],[2],[3]]", "[False,True]", {2, 3}, {}, {1}), Is("[[0,0,0],[1,2,3]]"));
}

TEST_F(SelectTest, GradientNeedsOneElementForEachTrue) {
  EXPECT_THAT(Grad(Range({0}), "[False,False]", {2}), Is("[0,0]"));
  EXPECT_THAT(Grad("[1,2]", "[False,True]", {2}), IsRefused(kShapeMismatch, "selects shape (1,)"));
  EXPECT_THAT(Grad("[1]", "[True,True]", {2}), IsRefused(kShapeMismatch, "grad has shape (1,)"));
  EXPECT_THAT(Grad("[1]", "[True]", {-1}), IsRefused(kInvalidTensor, "x_shape"));
}

}  // namespace
}  // namespace tensift::ops
