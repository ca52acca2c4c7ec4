#include "core/program/expression.h"

#include <complex>
#include <cstdint>
#include <limits>
#include <vector>

#include "client/cpp/from_vector.h"
#include "core/program/program_builder.h"
#include "gmock/gmock.h"
#include "tests/core/language/spelling.h"

namespace tensift {
namespace {

using ::testing::HasSubstr;

TEST(ExpressionTest, FiltersAResidentWithOneLoad) {
  const Expr points = Load("points");
  EXPECT_EQ(Spell(points[Load("points")[{Slice{}, 2}] > 0.5]),
            "load(@points); getitem(load, [:, 2]); compare(5, getitem, 0.5); "
            "getitem_2(load, [compare])");
}

TEST(ExpressionTest, NamesInputsAfterTheirRoles) {
  const Tensor x = FromVector<float>({1, 2});
  const Tensor mask = FromVector(std::vector{true, false});
  EXPECT_EQ(Spell(MaskedSelect(x, mask, {.start_axis = 0, .vmap_axes = {1}})),
            "mask=bool (2,); x=float32 (2,); masked_select(x, mask, 0, (1,))");
  EXPECT_EQ(Spell(MaskedAssign(x, mask, FromVector<std::complex<float>>({1}), -1)),
            "mask=bool (2,); value=complex64 (1,); x=float32 (2,); "
            "masked_assign(x, mask, value, -1)");
}

TEST(ExpressionTest, SendsATensorOnceHoweverOftenItIsNamed) {
  const Tensor x = FromVector<int8_t>({1, 2});
  EXPECT_EQ(Spell(MaskedSelect(x, x > 0)),
            "x=int8 (2,); compare(5, x, 0); masked_select(x, compare)");
  Tensor column = x;
  column.shape = {2, 1};
  EXPECT_EQ(Spell(x + column), "a=int8 (2,); b=int8 (2, 1); arithmetic(1, a, b)");
}

TEST(ExpressionTest, KeepsNumbersWeakAndExact) {
  const Expr t = Load("t");
  EXPECT_EQ(Spell(Where(t, true, std::numeric_limits<uint64_t>::max())),
            "load(@t); where(load, True, 18446744073709551615)");
  EXPECT_EQ(Spell(t * (Expr(1) / 4)), "load(@t); arithmetic(3, load, 0.25)");
  EXPECT_EQ(Spell(t == Expr(int64_t{1} << 53) + 1), "load(@t); compare(1, load, 9007199254740993)");
  EXPECT_EQ(Spell(t - Abs(-Expr(2.5))), "load(@t); arithmetic(2, load, 2.5)");
  EXPECT_THAT(Spell(t + Expr(int64_t{1} << 62) * 4), HasSubstr("does not fit a 64-bit integer"));
  EXPECT_THAT(Spell(t + Expr(1) / 0), HasSubstr("divided by zero"));
}

TEST(ExpressionTest, FoldsIntegersExactly) {
  const Expr t = Load("t");
  const Expr lowest = std::numeric_limits<int64_t>::min();
  EXPECT_EQ(Spell(t == Abs(lowest)), "load(@t); compare(1, load, 9223372036854775808)");
  EXPECT_EQ(Spell(t == Abs(0) - true - true), "load(@t); compare(1, load, -2)");
  EXPECT_THAT(Spell(t == lowest - 1), HasSubstr("does not fit a 64-bit integer"));
}

TEST(ExpressionTest, LeavesNumpysFunctionsOfNumbersToTheServer) {
  EXPECT_EQ(Spell(Sqrt(2)), "arithmetic(7, 2)");
  EXPECT_EQ(Spell(Minimum(1, 2.5)), "arithmetic(8, 1, 2.5)");
  EXPECT_EQ(Spell(Maximum(true, 0)), "arithmetic(9, True, 0)");
}

TEST(ExpressionTest, SendsANumberAsATensorWhereNoScalarMayStand) {
  EXPECT_EQ(Spell(MaskedSelect(1.5, true)), "mask=bool (); x=float64 (); masked_select(x, mask)");
}

TEST(ExpressionTest, TakesEveryKindOfIndexItem) {
  const Expr t = Load("t");
  const Tensor rows = FromVector<int32_t>({0});
  EXPECT_EQ(Spell(t[{-1, size_t{2}, true, Ellipsis{}, NewAxis{}, Slice{.step = -1}, rows}]),
            "index=int32 (1,); load(@t); getitem(load, [-1, 2, True, ..., None, ::-1, index])");
  EXPECT_EQ(Spell(t[0]), "load(@t); getitem(load, [0])");
  EXPECT_EQ(Spell(SetItem(t, {rows, t > 0}, 7)),
            "index=int32 (1,); load(@t); compare(5, load, 0); setitem(load, [index, compare], 7)");
}

TEST(ExpressionTest, InPlaceFormsLeaveCopiesAlone) {
  const Expr t = Load("t");
  Expr sum = t;
  sum += 1;
  EXPECT_EQ(Spell(sum), "load(@t); arithmetic(1, load, 1, in_place)");
  EXPECT_EQ(Spell(t), "load(@t)");
}

TEST(ExpressionTest, TellsBitwiseOperatorsFromLogicalOnes) {
  EXPECT_EQ(Spell(Load("flags") & 4), "load(@flags); arithmetic(14, load, 4)");
  EXPECT_EQ(Spell(~Load("m")), "load(@m); arithmetic(17, load)");
  EXPECT_EQ(Spell(Logical(op::Logical::Op::kOr, Load("m"), 4)), "load(@m); logical(2, load, 4)");
}

TEST(ExpressionTest, RefusesAChainTooDeepToWalk) {
  Expr sum = Load("t");
  for (int i = 0; i < 100'000; ++i) sum = sum + 1;
  EXPECT_EQ(Spell(sum), "the expression is more than 1024 operations deep");
}

TEST(ProgramBuilderTest, ComputesASharedValueOnce) {
  Expr doubled = Load("t");
  for (int i = 0; i < 100; ++i) doubled = doubled + doubled;
  ProgramBuilder builder;
  builder.Output(doubled);
  EXPECT_EQ(builder.Build()->steps.size(), 101);
}

TEST(ProgramBuilderTest, KeepsTheOrderOfOutputsAndStores) {
  ProgramBuilder builder;
  const Expr t = Load("t");
  const Expr negative = t < 0;
  EXPECT_EQ(builder.Output(CountNonzero(negative)), "count_nonzero");
  builder.Store("t", SetItem(t, {negative}, 0), {.if_version = 3, .ttl = std::chrono::seconds(2)});
  builder.Store("old", t, {.if_absent = true});
  EXPECT_EQ(Spell(builder),
            "load(@t); compare(3, load, 0); count_nonzero(compare); setitem(load, [compare], 0); "
            "store(@t, setitem, 3, 2000); store(@old, load, if_absent)");
}

TEST(ProgramBuilderTest, ListsAnOutputOnceWithTheMostThatWasAsked) {
  ProgramBuilder builder;
  builder.OutputShape(Load("t"));
  builder.Output(Load("t"));
  builder.OutputShape(Load("t"));
  const Program program = *builder.Build();
  ASSERT_EQ(program.outputs.size(), 1);
  EXPECT_FALSE(program.outputs[0].shape_only);
}

}  // namespace
}  // namespace tensift
