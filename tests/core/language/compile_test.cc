// What a text becomes, and how it is refused. tests/conformance/test_texts.py compares its results
// with Python's.

#include "core/language/compile.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "tests/core/language/spelling.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using Texts = std::vector<std::pair<std::string, std::string>>;

Program With(std::string text, TextOptions options = {.writes = true}) {
  return *TextProgram(std::move(text), {{"z", 0.5}, {"p", Load("t")}}, std::move(options));
}

absl::StatusOr<Program> Compiled(std::string text) { return Compile(With(std::move(text))); }

std::string Times(int count, const std::string& text) {
  return absl::StrJoin(std::vector(count, text), "");
}

TEST(CompileTest, MakesTheStepsThatAnExpressionWould) {
  for (const auto& [text, program] : Texts{
           {"@t[@t[:, 2] > z]",
            "load(@t); getitem(load, [:, 2]); compare(5, getitem, 0.5); result(load, [compare])"},
           {"p", "result(@t)"},
           {"@t[p < 0] = 1",
            "load(@t); compare(3, load, 0); setitem(load, [compare], 1); store(@t, setitem)"},
           {"@u = 0; @u = p", "x=int64 (); load(@t); store(@u, load)"},
           {"p.append(@u)", "load(@u); append(@t, load)"},
           {"_, i = topk(p, 2); i", "load(@t); result(@topk, load, 2, 1)"},
           {"p, p", "result_0(@t); result_1(result_0, result_0)"},
       }) {
    EXPECT_EQ(Spell(Compiled(text)), program) << text;
  }
}

TEST(CompileTest, ReadsATextAsPeopleSaveIt) {
  const std::string clean = Spell(Compiled("a = @t + 1; a.sum()"));
  for (const std::string text : {
           "\uFEFFa = @t + 1\r\na.sum()\r\n",
           "a = @t + 1\ra.sum()",
           "\n\t\ta = @t + 1;  # Which isn't (all.\n\n\t\tnumpy.sum(a) ;\n",
           "a = (@t\n  + 1)\n    a .sum ( )",
           "a = @t \\\r\n + 1\na.sum()",
       }) {
    EXPECT_EQ(Spell(Compiled(text)), clean) << text;
  }
}

TEST(CompileTest, NamesTheLineAndTheColumnOfAMistake) {
  for (const auto& [text, message] : Texts{
           {"a = 1\n@é[a +]",
            "line 2, column 7: expected a number, a list, @NAME or a function's call, not \"]\""},
           {"@t[0", "line 1, column 5: expected \"]\", not the end of the text"},
           {"@t 1", "column 4: expected an operator or the end of the statement, not \"1\""},
           {"np.maen(@t)", "column 1: there is no function \"maen\"; the nearest is mean"},
           {"@t.maen()", "column 4: a tensor has no method \"maen\"; the nearest is mean"},
           {"@t.sqrt()", "the function is sqrt(x)"},
           {"p.sum", "call the method, as in x.sum()"},
           {"low = 1; lwo", "column 10: there is no name \"lwo\"; the nearest is low"},
           {"points[0]", "a resident tensor's name needs an @"},
           {"points.npy", "there is no name \"points\""},
           {"@t\n  + 1", "line 2, column 3: a new line starts a new statement"},
           {"@t\r@t\r\n  + 1", "line 3, column 3: a new line starts a new statement"},
           {"@t > 0\n& @u", "line 2, column 1: a new line starts a new statement"},
           {"not @t", "use ~ for"},
           {"1 if z else 2", "no conditions or loops"},
           {"import numpy as np", "imports nothing"},
           {"sort(p, kind=\u201Cstable\u201D)", "plain quotes"},
           {"max(p, 0)", "write maximum(a, b); along an axis, write max(a, axis=n)"},
           {"np.linspace(0, 1)", "no function \"linspace\"; docs/text.md lists"},
           {"np.logical_and.reduce(p)", "no function \"logical_and.reduce\""},
           {"@t.shape = 2, -1", "an attribute cannot be assigned to"},
           {"round(2.675, 2)", "write np.round"},
           {"a = asarray(p, int8); a += 1; p", "asarray may or may not have copied a"},
           {"~True", "in Python ~True is -2"},
           {"@t[0][1] = 2", "with at most one index, as in x[i, j]"},
           {"(@t).T += 1", "expected a name or @NAME to change"},
           {"True = 1", "expected a name or @NAME to change"},
           {"p = p + 1", "this would not write the resident tensor that p stands for"},
           {"a = b = p[0]; a += 1; b", "another name has the value of a too"},
           {"a = @t.sort(); a", "np.sort gives a new tensor"},
           {"a = p.copy(); a.append(p)", "only a resident tensor has append"},
           {"row = @t[0]; row[1] = 2", "has no result and writes no resident tensor"},
           {"# Nothing.", "has no result and writes no resident tensor"},
       }) {
    EXPECT_THAT(Compiled(text), IsRefused(Reason::kInvalidProgram, message)) << text;
  }
}

TEST(CompileTest, RefusesWhatWouldDifferFromPython) {
  for (const auto& [text, message] : Texts{
           {"[1, 2] * 2", "do not work on each element of a list"},
           {"p.shape == (2,)", "do not work on each element of a shape"},
           {"a = [1]; a[0] = 2; a", "a is a list, which cannot be changed"},
           {"float(1j)", "float takes a real number"},
           {"bool([0])", "bool takes a real number"},
       }) {
    EXPECT_THAT(Compiled(text), IsRefused(Reason::kWrongDtype, message)) << text;
  }
}

TEST(CompileTest, GivesEachStepItsPlace) {
  const absl::StatusOr<Program> program = Compiled("a = @t\n  @u = a.sum() + 1");
  std::vector<std::string> places;
  for (const Step& step : program->steps) places.push_back(FormatPlace(step.place));
  EXPECT_THAT(places, ElementsAre("line 1, column 5", "line 2, column 10", "line 2, column 16",
                                  "line 2, column 3"));
}

TEST(CompileTest, WritesOnlyIfItMay) {
  for (const std::string text : {"@t = 0", "@t[0] = 1", "p += 1", "a = p; a[0] = 1; a", "p.sort()",
                                 "p.fill(0)", "p.append(p)", "add.at(p, 0, 1)", "a, @u = 1, 2"}) {
    EXPECT_TRUE(Writes(*Compiled(text))) << text;
    EXPECT_THAT(Compile(With(text, {})), IsRefused(Reason::kInvalidProgram, "does not set writes"));
  }
  EXPECT_FALSE(Writes(*Compile(With("p = p[1:]; p[0] = 1; p", {}))));
  EXPECT_THAT(Compile(With("@t[0] = @u", {true, {{"u", 7}}})),
              IsRefused(Reason::kInvalidProgram, "names \"u\", which the text does not write"));
}

TEST(CompileTest, SendsBackTheVariablesThatOutputsName) {
  Program program = With("load = @t; other = 1; load + 1");
  program.outputs = {{"load"}, {.name = "result", .shape_only = true}};
  const absl::StatusOr<Program> compiled = Compile(program);
  EXPECT_EQ(Spell(compiled), "load(@t); result(1, load, 1)");
  EXPECT_THAT(compiled->outputs,
              ElementsAre(Field(&Output::name, "load"), Field(&Output::shape_only, true)));

  program.inputs["result"] = {};
  EXPECT_THAT(Compile(program),
              IsRefused(Reason::kInvalidProgram, "the name of an input or a step"));
  program.inputs["z"] = {};
  EXPECT_THAT(Compile(program), IsRefused(Reason::kInvalidProgram, "the parameter \"z\" has"));
}

TEST(CompileTest, RefusesPastEachLimit) {
  EXPECT_THAT(Compile(*TextProgram("p.append(1)", {{"p", Load(Times(257, "a"))}}, {true})),
              IsRefused(Reason::kInvalidName, "has over 256 bytes"));
  EXPECT_TRUE(Compiled("1" + Times(kMaxTextBytes - 1, " ")).ok());
  EXPECT_TRUE(Compiled(Times(64, "(") + "-1" + Times(64, ")")).ok());
  for (const auto& [text, message] : Texts{
           {"1" + Times(kMaxTextBytes, " "), "the text has 65537 bytes; the limit is 65536"},
           {Times(65, "(") + "1" + Times(65, ")"), "column 66: the expression nests more than 64"},
           {Times(9000, "-") + "1", "nests more than 64"},
           {"2" + Times(9000, "**2"), "nests more than 64"},
           {"p" + Times(9000, "+1"), "more than 1024 operations deep"},
           {"p" + Times(9000, ".T"), "more than 1024 operations deep"},
           {"p" + Times(9000, "()"), "more than 1024 operations deep"},
           {"a = p" + Times(1100, "; a = -a"), "more than 1024 operations deep"},
           {Times(9000, "-p; "), "more than 2048 steps"},
           {"a = 1" + Times(99, "; a = a, a"), "more than 65536 items"},
           {"a = [" + Times(9000, "1,") + "]" + Times(99, "; array(a)"), "more than 65536 items"},
           {Times(99, "p[:] = ") + "[" + Times(9000, "1,") + "]", "more than 65536 items"},
           {"[" + Times(9000, "p,") + "]", "more than 4096 items"},
           {"stack([" + Times(9000, "[1],") + "])", "inputs and lists; the limit is 2048"},
           {Times(9000, "p,"), "more than 2048 results"},
       }) {
    EXPECT_THAT(Compiled(text), IsRefused(Reason::kLimitExceeded, message)) << text.substr(0, 40);
  }
}

}  // namespace
}  // namespace tensift
