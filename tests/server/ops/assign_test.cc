#include <cmath>

#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

class AssignTest : public OperationTest {
 protected:
  Result Assign(const Arg& x, const Arg& mask, const Arg& value, int64_t start_axis = 0) {
    return Run(op::MaskedAssign{In(x), In(mask), Value(value), start_axis});
  }
  Result Fill(const Arg& x, const Arg& mask, const Arg& value) {
    return Run(op::MaskedFill{In(x), In(mask), Value(value)});
  }
  Result Scatter(const Arg& x, const Arg& mask, const Arg& source) {
    return Run(op::MaskedScatter{In(x), In(mask), In(source)});
  }
  Result Where(const Arg& mask, const Arg& a, const Arg& b) {
    return Run(op::Where{In(mask), Value(a), Value(b)});
  }
};

TEST_F(AssignTest, TakesAMaskOfAnyDtype) {
  EXPECT_THAT(Assign(Range({4}), Raw(kBool, {2, 0, 255, 1}), "[7,8,9]"), Is("[7,1,8,9]"));
  EXPECT_THAT(Assign(Range({4}), "[0.0,-0.0,nan,1.0]", 9), Is("[0,1,9,9]"));
}

TEST_F(AssignTest, ANumPyScalarMustFitASignedDtypeUnderABasicIndex) {
  const auto set = [&](DType dtype, const char* mask, const Arg& value) {
    const IndexItem<Ref> item = mask ? IndexItem<Ref>(In(mask)) : IndexItem<Ref>(int64_t{0});
    return Run(op::SetItem{In(Range({2}, dtype)), {item}, Value(value), /*numpy_scalars=*/true});
  };
  EXPECT_THAT(set(kInt8, nullptr, "-128.5"), Is("[-128,1]", kInt8));
  EXPECT_THAT(set(kInt8, nullptr, "257"), IsRefused(kScalarOverflow, "257 does not fit int8"));
  EXPECT_THAT(set(kInt8, nullptr, Array("nan", kFloat16)), IsRefused(kInvalidValue, "nan"));
  EXPECT_THAT(set(kInt64, nullptr, Array("9223372036854775808", kUInt64)),
              IsRefused(kScalarOverflow, "does not fit int64"));
  EXPECT_THAT(set(kUInt8, nullptr, "257"), Is("[1,1]", kUInt8));
  EXPECT_THAT(set(kInt8, "[True,False]", "257"), Is("[1,1]", kInt8));
}

TEST_F(AssignTest, BroadcastsTheValue) {
  EXPECT_THAT(Assign(Range({3}), "[True,False,True]", "[9]"), Is("[9,1,9]"));
  EXPECT_THAT(Assign(Range({3}), "[True,False,True]", "[[9]]"), Is("[9,1,9]"));
  EXPECT_THAT(Assign(Range({2, 2}), "[True,False]", 9), Is("[[9,9],[2,3]]"));
  EXPECT_THAT(Assign(Range({2, 2}), "[False,True]", "[8,9]"), Is("[[0,1],[8,9]]"));
  EXPECT_THAT(Assign(Range({2, 2}), "[True,True]", "[[8],[9]]"), Is("[[8,8],[9,9]]"));
  EXPECT_THAT(Assign(Range({2, 3}), "[True,False,True]", "[7,8]", 1), Is("[[7,1,8],[7,4,8]]"));
  EXPECT_THAT(Assign(Range({2, 3}), "[True,False,True]", "[[7],[8]]", -1), Is("[[7,1,7],[8,4,8]]"));
}

TEST_F(AssignTest, TakesZeroAxesAndZeroSizes) {
  EXPECT_THAT(Assign("1.0", "True", 42.0), Is("42.0"));
  EXPECT_THAT(Assign("1.0", "False", 42.0), Is("1.0"));
  EXPECT_THAT(Assign(Range({3, 0}), Range({3, 0}, kBool), 1), Is(Range({3, 0})));
  EXPECT_THAT(Assign(Range({2}), "[False,False]", Range({0})), Is("[0,1]"));
}

TEST_F(AssignTest, NamesBothCountsWhenTheyDiffer) {
  EXPECT_THAT(Assign(Range({3}), "[True,False,True]", "[7,8,9]"),
              IsRefused(kShapeMismatch, "mask has 2 true elements, and the value has 3"));
  EXPECT_THAT(Assign(Range({3}), "[False,False,False]", "[1,2]"),
              IsRefused(kShapeMismatch, "mask has 0 true elements, and the value has 2"));
  EXPECT_THAT(Assign(Range({3}), "[[True]]", 1), IsRefused(kInvalidIndex, "too many axes"));
}

TEST_F(AssignTest, ConvertsAScalarExactlyOrRefusesIt) {
  EXPECT_THAT(Assign("[0,0]", "[False,True]", Scalar((int64_t{1} << 53) + 1)),
              Is("[0,9007199254740993]"));
  EXPECT_THAT(Assign(Range({1}, kUInt64), "[True]", Scalar(uint64_t{1} << 63)),
              Is("[9223372036854775808]", kUInt64));
  EXPECT_THAT(Assign(Range({2}, kFloat16), "[True,True]", "[-1e9,65519]"),
              Is("[-inf,65504]", kFloat16));
  EXPECT_THAT(
      Assign(Range({1}, kFloat32), "[True]", Scalar((int64_t{1} << 60) + (int64_t{1} << 36) + 1)),
      Is(Raw(kFloat32, {0x00, 0x00, 0x80, 0x5D})));
  EXPECT_THAT(Assign(Range({1}, kInt32), "[True]", 3.9), Is("[3]", kInt32));
  EXPECT_THAT(Assign(Range({1}, kUInt8), "[True]", 256), IsRefused(kScalarOverflow, "256"));
  EXPECT_THAT(Assign(Range({1}, kInt32), "[True]", std::nan("")), IsRefused(kInvalidValue, "nan"));
}

TEST_F(AssignTest, FillBroadcastsBothWays) {
  EXPECT_THAT(Fill(Range({2, 2}), "[True,False]", 9), Is("[[9,1],[9,3]]"));
  EXPECT_THAT(Fill("[1,2]", "[[True],[False]]", "9.5"), Is("[[9,9],[1,2]]"));
  EXPECT_THAT(Fill("[1]", "[True]", "[9]"), IsRefused(kShapeMismatch, "value has shape (1,)"));
  EXPECT_THAT(Fill("[1]", "[1]", 9), IsRefused(kWrongDtype, "mask has dtype int64"));
}

TEST_F(AssignTest, ScatterReadsItsSourceFlat) {
  EXPECT_THAT(Scatter(Range({2, 2}), "[False,True]", "[[7,8],[9,9]]"), Is("[[0,7],[2,8]]"));
  EXPECT_THAT(Scatter("[1,2]", "[[False],[True]]", "[7,8]"), Is("[[1,2],[7,8]]"));
  EXPECT_THAT(Scatter(Range({5, 5}), "[[False,True,True,False,False]]", Range({5})),
              IsRefused(kShapeMismatch, "source has 5 elements, but 10 are needed"));
  EXPECT_THAT(Scatter("[1]", "[True]", "[1.0]"), IsRefused(kWrongDtype, "source has dtype"));
}

TEST_F(AssignTest, WherePromotesAndKeepsBits) {
  EXPECT_THAT(Where("[True]", "[-0.0]", "[1.0]"), Is("[-0.0]"));
  EXPECT_THAT(Where("[1,0]", Array("[5,6]", kBFloat16), 0.0), Is("[5,0]", kBFloat16));
  EXPECT_THAT(Where("[[True],[False]]", Array("[1,2]", kInt8), Array("3", kUInt8)),
              Is("[[1,2],[3,3]]", kInt16));
  EXPECT_THAT(Where("[True,False]", 1, 0.5), Is("[1.0,0.5]"));
  EXPECT_THAT(Where("True", Scalar(uint64_t{1} << 63), 0), IsRefused(kScalarOverflow, "int64"));
  EXPECT_THAT(Where("True", "[1,2]", "[1,2,3]"),
              IsRefused(kShapeMismatch, "a shape (2,) does not broadcast with b shape (3,)"));
}

}  // namespace
}  // namespace tensift::ops
