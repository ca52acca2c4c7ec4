#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

class ElementwiseTest : public OperationTest {
 protected:
  using enum op::Compare::Op;
  using enum op::Logical::Op;
  using enum op::Arithmetic::Op;

  Result Apply(const Arg& a, op::Compare::Op op, const Arg& b) {
    return Run(op::Compare{op, Value(a), Value(b)});
  }
  Result Apply(const Arg& a, op::Logical::Op op, const Arg& b) {
    return Run(op::Logical{op, Value(a), Value(b)});
  }
  Result Apply(const Arg& a, op::Arithmetic::Op op, const Arg& b, bool in_place = false) {
    return Run(op::Arithmetic{op, Value(a), Value(b), in_place});
  }
};

TEST_F(ElementwiseTest, ComparesWithWeakScalars) {
  const Tensor tenth = Array("[0.1]", kFloat32);
  EXPECT_THAT(Apply(tenth, kGreater, 0.1), Is("[False]"));
  EXPECT_THAT(Apply(tenth, kGreater, "0.1"), Is("[True]"));
  EXPECT_THAT(Apply(Array("[0.1]", kFloat16), kEqual, 0.1), Is("[True]"));
  EXPECT_THAT(Apply(2, kLessEqual, "[[1],[2]]"), Is("[[False],[True]]"));
  EXPECT_THAT(Apply("[nan,1]", kNotEqual, "[nan,1]"), Is("[True,False]"));
  EXPECT_THAT(Apply(Raw(kBool, {2, 0}), kEqual, "True"), Is("[True,False]"));
}

TEST_F(ElementwiseTest, ComparesIntegersExactly) {
  EXPECT_THAT(Apply(Array("[255]", kUInt8), kLess, 256), Is("[True]"));
  EXPECT_THAT(Apply(Array("[0]", kUInt8), kGreaterEqual, -1), Is("[True]"));
  EXPECT_THAT(Apply("[-1]", kEqual, Scalar(~uint64_t{0})), Is("[False]"));
  const Tensor big = Array("[18446744073709551615,9007199254740993,3]", kUInt64);
  constexpr auto kSignedSide = "[-1,9007199254740992,3]";
  EXPECT_THAT(Apply(big, kEqual, kSignedSide), Is("[False,False,True]"));
  EXPECT_THAT(Apply(big, kGreater, kSignedSide), Is("[True,True,False]"));
  EXPECT_THAT(Apply(kSignedSide, kGreaterEqual, big), Is("[False,False,True]"));
  EXPECT_THAT(Apply(kSignedSide, kNotEqual, big), Is("[True,True,False]"));
}

TEST_F(ElementwiseTest, CombinesTruths) {
  EXPECT_THAT(Apply("[[True],[False]]", kAnd, "[2,0]"), Is("[[True,False],[False,False]]"));
  EXPECT_THAT(Apply("[0.0,nan]", kOr, 0), Is("[False,True]"));
  EXPECT_THAT(Apply("[True,True]", kXor, "[True,False]"), Is("[False,True]"));
  EXPECT_THAT(Run(op::Logical{kNot, In("[3,0]")}), Is("[False,True]"));
  EXPECT_THAT(Run(op::Logical{kAnd, In("[3]")}), IsRefused(kInvalidProgram, "needs b"));
  EXPECT_THAT(Apply("[1]", kNot, 1), IsRefused(kInvalidProgram, "takes no b"));
}

TEST_F(ElementwiseTest, RefusesNumbersWhereTheOperatorWouldBeBitwise) {
  EXPECT_THAT(Run(op::Logical{kOr, In("[True,False]"), Scalar(false), /*bools_only=*/true}),
              Is("[True,False]"));
  EXPECT_THAT(Run(op::Logical{kAnd, In("[True]"), Value(4), /*bools_only=*/true}),
              IsRefused(kWrongDtype, "not on the bits of int64"));
  EXPECT_THAT(Run(op::Logical{kNot, In(Array("[1]", kUInt8)), {}, /*bools_only=*/true}),
              IsRefused(kWrongDtype, "not on the bits of uint8"));
}

TEST_F(ElementwiseTest, ANumPyScalarIsNeverChangedInPlace) {
  const auto scale = [&](const Arg& a) {
    return Run(op::Arithmetic{op::Arithmetic::Op::kMultiply, In(a), Value(1.5), /*in_place=*/true,
                              /*numpy_scalars=*/true});
  };
  EXPECT_THAT(scale("3"), Is("4.5"));
  EXPECT_THAT(scale("[3]"), IsRefused(kWrongDtype, "cannot go in place"));
}

TEST_F(ElementwiseTest, FindsNaNsAndInfinities) {
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64, kComplex64}) {
    const Tensor x = Array("[1,nan,inf,-inf]", dtype);
    EXPECT_THAT(Run(op::IsNan{In(x)}), Is("[False,True,False,False]"));
    EXPECT_THAT(Run(op::IsFinite{In(x)}), Is("[True,False,False,False]"));
  }
  EXPECT_THAT(Run(op::IsFinite{In("[1+1e999j,1+1j]")}), Is("[False,True]"));
  EXPECT_THAT(Run(op::IsNan{In("[1,2]")}), Is("[False,False]"));
  EXPECT_THAT(Run(op::IsFinite{In("[True]")}), Is("[True]"));
}

TEST_F(ElementwiseTest, CalculatesInNumPysDtype) {
  const Tensor bytes = Array("[127,-128]", kInt8);
  EXPECT_THAT(Apply(bytes, kAdd, 1), Is("[-128,-127]", kInt8));
  EXPECT_THAT(Apply(bytes, kAdd, 128), IsRefused(kScalarOverflow, "128"));
  EXPECT_THAT(Apply(bytes, kDivide, 256), Is("[0.49609375,-0.5]"));
  EXPECT_THAT(Apply(1, kSubtract, Array("[0.25]", kFloat16)), Is("[0.75]", kFloat16));
  EXPECT_THAT(Apply(bytes, kMultiply, Array("[[2]]", kUInt8)), Is("[[254,-256]]", kInt16));
  EXPECT_THAT(Run(op::Arithmetic{kAbs, In(bytes)}), Is(bytes));
  EXPECT_THAT(Run(op::Arithmetic{kNegative, In("[0.0]")}), Is("[-0.0]"));
  EXPECT_THAT(Apply("[True,False]", kAdd, "[True,False]"), Is("[True,False]"));
  EXPECT_THAT(Apply("[True]", kSubtract, "[True]"), IsRefused(kWrongDtype, "bools"));
  EXPECT_THAT(Apply("[1j]", kAdd, 1), Is("[1+1j]"));
  EXPECT_THAT(Apply("[1j]", kRemainder, 1), IsRefused(kWrongDtype, "complex"));
}

TEST_F(ElementwiseTest, KeepsTheDtypeAndShapeInPlace) {
  EXPECT_THAT(Apply(Array("[1]", kFloat32), kAdd, "[0.5]", true), Is("[1.5]", kFloat32));
  EXPECT_THAT(Apply("[1]", kAdd, 0.5, true), IsRefused(kWrongDtype, "float64"));
  EXPECT_THAT(Apply("[1]", kAdd, "[1,2]", true), IsRefused(kShapeMismatch, "(2,)"));
}

TEST_F(ElementwiseTest, CastsAndFills) {
  EXPECT_THAT(Run(op::Cast{In("[nan,inf,-1.9,257.0]"), kUInt8}), Is("[0,0,255,1]", kUInt8));
  EXPECT_THAT(Run(op::Cast{In("[True,False]"), kComplex64}), Is("[1,0]", kComplex64));
  EXPECT_THAT(Run(op::Cast{.x = In("[1.9]"), .like = In("[7,8]")}), Is("[1]", kInt64));
  EXPECT_THAT(Run(op::Cast{In("[1]")}), IsRefused(kWrongDtype, "the dtype is not set"));
  EXPECT_THAT(Run(op::Cast{In("[1]"), kInt8, In("[1]")}), IsRefused(kInvalidProgram, "not both"));
  EXPECT_THAT(Run(op::Full{{2}, Value(1.5)}), Is("[1.5,1.5]"));
  EXPECT_THAT(Run(op::Full{{2, 2}, Value("[1,2]"), kInt8}), Is("[[1,2],[1,2]]", kInt8));
  EXPECT_THAT(Run(op::Full{{3}, Value("[1,2]")}), IsRefused(kShapeMismatch, "value shape (2,)"));
}

TEST_F(ElementwiseTest, LocatesAndCountsNonZeros) {
  constexpr auto kGrid = "[[0,3,0],[nan,-0.0,1]]";
  EXPECT_THAT(Run(op::Nonzero{In(kGrid)}), Is("[[0,1,1],[1,0,2]]"));
  EXPECT_THAT(Run(op::Nonzero{In(Range({0, 3}))}), Is(Range({2, 0})));
  EXPECT_THAT(Run(op::Nonzero{In("1")}), IsRefused(kInvalidValue, "0-d"));
  EXPECT_THAT(Run(op::CountNonzero{In(kGrid)}), Is("3"));
  EXPECT_THAT(Run(op::CountNonzero{In(kGrid), {-1}}), Is("[1,2]"));
  EXPECT_THAT(Run(op::CountNonzero{In(Raw(kBool, {2, 0, 255})), {0}}), Is("2"));
  EXPECT_THAT(Run(op::CountNonzero{In(Range({0, 2})), {0}}), Is("[0,0]"));
  EXPECT_THAT(Run(op::CountNonzero{In(Range({0}))}), Is("0"));
}

}  // namespace
}  // namespace tensift::ops
