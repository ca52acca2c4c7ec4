#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

using ProgramTest = OperationTest;

TEST_F(ProgramTest, PassesValuesBetweenSteps) {
  const TensorMap outputs =
      Execute({{{"x", Range({4})}},
               {{op::Compare{op::Compare::Op::kGreater, Ref{"x"}, Scalar(1.5)}, "big"},
                {op::MaskedAssign{{"x"}, {"big"}, Scalar(0.0)}, "clipped"},
                {op::MaskedSelect{{"x"}, {"big"}}, "kept"}},
               {{"clipped"}, {"kept"}, {"big", true}, {"x"}}})
          .value();
  EXPECT_THAT(Result(outputs.at("clipped")), Is("[0,1,0,0]"));
  EXPECT_THAT(Result(outputs.at("kept")), Is("[2,3]"));
  EXPECT_THAT(Result(outputs.at("x")), Is("[0,1,2,3]"));
  EXPECT_EQ(Describe(outputs.at("big")), "bool (4,)");
  EXPECT_FALSE(outputs.at("big").has_elements());
}

TEST_F(ProgramTest, ComputesARepeatedStepOnceAndTellsZerosApart) {
  const auto step = [](Function function, Operand a, Operand b, const char* name) {
    return Step{op::Arithmetic{function, std::move(a), std::move(b)}, name};
  };
  const Program program{{{"x", Array("[1.0]")}},
                        {step(Function::kDivide, Ref{"x"}, Scalar(0.0), "up"),
                         step(Function::kDivide, Ref{"x"}, Scalar(0.0), "again"),
                         step(Function::kDivide, Ref{"x"}, Scalar(-0.0), "down"),
                         step(Function::kMinimum, Ref{"up"}, Ref{"again"}, "high"),
                         step(Function::kMinimum, Ref{"up"}, Ref{"down"}, "low")},
                        {{"high"}, {"low"}}};
  EXPECT_EQ(Plan::Of(program).value().steps().size(), 4);
  const TensorMap outputs = Execute(program).value();
  EXPECT_THAT(Result(outputs.at("high")), Is("[inf]"));
  EXPECT_THAT(Result(outputs.at("low")), Is("[-inf]"));
}

TEST_F(ProgramTest, PacksBoolsOnRequest) {
  const Tensor packed = Execute({.inputs = {{"x", Array("[True,False,True]")}},
                                 .outputs = {{"x"}},
                                 .encoding = Encoding::kPackedBools})
                            .value()
                            .at("x");
  ASSERT_TRUE(packed.bit_packed);
  EXPECT_EQ(*packed.buffer.data<uint64_t>(), 0b101);
}

TEST_F(ProgramTest, RefusesUnknownAndRepeatedNames) {
  const TensorMap x = {{"x", Range({1})}};
  const Step nonzero{op::Nonzero{{"x"}}};
  const Step store{op::Store{"t", {"x"}}};
  EXPECT_THAT(Execute({x}), IsRefused(kInvalidProgram, "no steps"));
  EXPECT_THAT(Execute({{}, {nonzero}}), IsRefused(kInvalidProgram, "x names \"x\""));
  EXPECT_THAT(Execute({x, {nonzero, nonzero}}), IsRefused(kInvalidProgram, "step 1 (nonzero)"));
  EXPECT_THAT(Execute({x, {}, {{"y"}}}), IsRefused(kInvalidProgram, "output \"y\""));
  EXPECT_THAT(Execute({x, {}, {{"x"}, {"x"}}}), IsRefused(kInvalidProgram, "twice"));
  EXPECT_THAT(Execute({x, {store, store}}), IsRefused(kInvalidProgram, "writes \"t\" too"));
}

TEST(RehearsalTest, ForeseesTheWorstCaseFromShapesAlone) {
  const Forecast forecast =
      Foresee({{{"x", {kFloat32, {1 << 20}}}, {"m", {.shape = {1 << 20}, .bit_packed = true}}},
               {{op::MaskedSelect{{"x"}, {"m"}}}}})
          .value();
  EXPECT_EQ(forecast.input_bytes, (4 << 20) + (1 << 17));
  EXPECT_LT(forecast.least_bytes, 5 << 20);
  EXPECT_EQ(forecast.worst_bytes - forecast.least_bytes, 4 << 20);
  EXPECT_TRUE(forecast.complete);
  EXPECT_FALSE(forecast.answer);
}

TEST(RehearsalTest, SeesThatAOneRowPatchCostsOneRow) {
  const Program patch{.steps = {{op::Load{"t"}, "old"},
                                {op::SetItem{{"old"}, {7}, Scalar(0.0)}, "new"},
                                {op::Store{"t", {"new"}}}}};
  const Forecast forecast = Foresee(patch, {{{"t", {kFloat32, {1 << 20, 256}}}}}).value();
  EXPECT_EQ(forecast.work_bytes, 1024);
  EXPECT_EQ(forecast.worst_bytes, 4);
}

TEST(RehearsalTest, SeesTheCopyWhereAPatchCannotGoInPlace) {
  const auto patch_into = [](std::string name, Stored a) {
    const Stored b{kFloat32, {1 << 18, 256}};
    return Foresee({.steps = {{op::Load{"a"}, "old"},
                              {op::SetItem{{"old"}, {0}, Scalar(1.0)}, "new"},
                              {op::Store{std::move(name), {"new"}}}}},
                   {{{"a", std::move(a)}, {"b", b}}})
        .value();
  };
  const Shape shape = {1 << 18, 256};
  for (const Forecast& forecast :
       {patch_into("b", {kFloat32, shape}),
        patch_into("a", {kFloat32, shape, false, /*shared=*/true}),
        patch_into("a", {.dtype = kFloat32, .shape = shape, .elsewhere = true})}) {
    EXPECT_EQ(forecast.work_bytes, 256 * kMiB + kKiB);
    EXPECT_EQ(forecast.least_bytes, 256 * kMiB + 4);
  }
}

TEST(RehearsalTest, AnswersAQuestionAboutShapes) {
  const Forecast forecast = Foresee({.steps = {{op::Full{{1 << 30, 1 << 20}, Scalar(1.0)}}},
                                     .outputs = {{"result", true}}})
                                .value();
  EXPECT_EQ(Describe(forecast.answer.value().at("result")), "float64 (1073741824, 1048576)");
}

TEST(RehearsalTest, BlamesNoProgramForItsOwnGuess) {
  const Forecast forecast =
      Foresee({{{"m", {kBool, {5}}}},
               {{op::MaskedSelect{{"m"}, {"m"}}, "some"}, {op::Reshape{{"some"}, {2, 2}}}}})
          .value();
  EXPECT_FALSE(forecast.complete);
}

}  // namespace
}  // namespace tensift::ops
