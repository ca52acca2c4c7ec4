#include "core/language/parse.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/program/numpy.h"
#include "gmock/gmock.h"
#include "tests/core/language/spelling.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

std::string SpellIndex(std::string_view text) {
  const absl::StatusOr<Index<Expr>> index = ParseIndex(text);
  return index.ok() ? Spell(GetItem(Load("t"), *index)) : index.status().ToString();
}

std::string SpellExpression(std::string_view text, const OperandReader& reader = {}) {
  const absl::StatusOr<Expr> value = ParseExpression(text, reader);
  return value.ok() ? Spell(*value) : value.status().ToString();
}

std::string Repeat(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(ParseIndexTest, ReadsPlainItems) {
  for (const auto& [text, items] : Cases{
           {"0", "0"},
           {" -1 , ", "-1"},
           {"0, ..., 1:3, ::-1", "0, ..., 1:3, ::-1"},
           {":, ::, :0, 2:, 1::2", ":, :, :0, 2:, 1::2"},
           {"None:None:None, None, np.newaxis, Ellipsis", ":, None, None, ..."},
           {"True, False, True:", "True, False, 1:"},
           {"2 * 3 - 1, -(1):(4)", "5, -1:4"},
           {":18446744073709551615", ":9223372036854775807"},
           {"(0, 1)", "0, 1"},
           {"((0,))", "0"},
           {"()", ""},
       }) {
    EXPECT_EQ(SpellIndex(text), "load(@t); getitem(load, [" + items + "])") << text;
  }
}

TEST(ParseIndexTest, ReadsArrays) {
  for (const auto& [text, program] : Cases{
           {"[0, 2], -1", "index=int64 (2,); load(@t); getitem(load, [index, -1])"},
           {"(0, 1),", "index=int64 (2,); load(@t); getitem(load, [index])"},
           {"[[True], [False]]", "index=bool (2, 1); load(@t); getitem(load, [index])"},
           {"[]", "index=int64 (0,); load(@t); getitem(load, [index])"},
           {"(@t > 0), :", "load(@t); compare(5, load, 0); getitem(load, [compare, :])"},
       }) {
    EXPECT_EQ(SpellIndex(text), program) << text;
  }
}

TEST(ParseIndexTest, GivesThePositionOfAMistake) {
  for (const auto& [text, message] : Cases{
           {"", "expected an integer, a slice, \"...\", None or an array at the end"},
           {"0,,1", "or an array at character 3 of \"0,,1\""},
           {"0 1", "expected \",\" or the end of the index at character 3"},
           {"1:2:3:4", "at character 6"},
           {"0, 1.5", "cannot be a float or a complex number at character 4"},
           {"1:2.5", "a slice takes only integers and None at character 3"},
           {"[0]:", "a slice takes only integers and None at character 1"},
           {"[0, 1", "expected \",\" or \"]\" at the end"},
           {"[[0], [1, 2]]", "ragged"},
           {"0]", "expected nothing more at character 2"},
           {"0, (1, x)", "at character 8"},
           {"(0, 1", "expected \")\" at the end"},
           {"rows", "expected a number, a list, @NAME or a function's call at character 1"},
       }) {
    EXPECT_THAT(ParseIndex(text), IsRefused(Reason::kInvalidValue, message)) << text;
  }
}

TEST(ParseExpressionTest, FollowsPythonsPrecedence) {
  const Expr a = Load("a");
  const Expr b = Load("b");
  const std::vector<std::pair<std::string, Expr>> cases = {
      {"@a[:, 2] > 0.5", a[{Slice{}, 2}] > 0.5},
      {"@a + @b * 2 <= -@a / 3", a + (b * 2) <= (-a) / 3},
      {"@a - 1 - @b", (a - 1) - b},
      {"-@a ** -@b ** 2", -np::power(a, -np::power(b, 2))},
      {"@a // 2 % @b + 1 << 3 & @b", (((np::floor_divide(a, 2) % b) + 1) << 3) & b},
      {"@a * (-2 ** 2 + 7 // -2 % 5 - (1 << 3 | 1))", a * -12},
      {"np.sum(@a, (0, -1), keepdims=True, dtype='int8')",
       np::sum(a, np::Sequence{0, -1}, np::Argument("keepdims", true),
               np::Argument("dtype", DType::kInt8))},
      {"concatenate([@a, @b], axis=None)",
       np::concatenate(np::Sequence{a, b}, np::Argument("axis", None{}))},
      {"topk(@a, 3)[1][0]", np::topk.part(1)(a, 3)[0]},
      {"unique(@a)[1]", np::unique(a)[1]},
      {"@a[:argmax(@b)]", a[{ComputedSlice<Expr>{.computed = {std::nullopt, np::argmax(b)}}}]},
      {"@a | @b ^ ~@a & @b", a | (b ^ ((~a) & b))},
      {"@a & @b == @a", (a & b) == a},
      {"(@a >= 0) & (@a != @b)", (a >= 0) & (a != b)},
      {"~isnan(@a) & np.isfinite(abs(@b))", ~IsNan(a) & IsFinite(Abs(b))},
      {"-sqrt(@a)[0] * 2", -(Sqrt(a)[0]) * 2},
      {"np.minimum(@a + 1, maximum(0, @b,))", Minimum(a + 1, Maximum(0, b))},
      {"-@a[0][1]", -(a[0][1])},
      {"@a[@b[(0, 1)] < +1e-3]", a[b[{0, 1}] < 1e-3]},
      {"@a == -1+2j", a == std::complex<double>(-1, 2)},
      {"@a * 1+2j", a * 1 + std::complex<double>(0, 2)},
      {"@a * (1 / 4)", a * 0.25},
      {"@a.b.sum(0).T", np::transpose(np::sum(Load("a.b"), 0))},
  };
  for (const auto& [text, value] : cases) EXPECT_EQ(SpellExpression(text), Spell(value)) << text;
}

TEST(ParseExpressionTest, CallsEveryFunctionOfTheTable) {
  const Expr a = Load("a");
  for (Function function : kAllFunctions) {
    const FunctionRow row = RowOf(function);
    const std::string text = std::string(row.name) + (row.arity == 1 ? "(@a)" : "(@a, 2)");
    const Expr call = row.arity == 1 ? Arithmetic(function, a) : Arithmetic(function, a, 2);
    EXPECT_EQ(SpellExpression(text), Spell(call));
    EXPECT_EQ(SpellExpression("np." + text), Spell(call));
  }
}

TEST(ParseExpressionTest, KeepsWeakOnlyWhatPythonComputes) {
  for (const auto& [text, program] : Cases{
           {"@a * (1 / 4)", "load(@a); arithmetic(3, load, 0.25)"},
           {"@a * abs(-4)", "load(@a); arithmetic(3, load, 4)"},
           {"sqrt(4)", "arithmetic(7, 4)"},
           {"np.divide(1, 0)", "arithmetic(4, 1, 0)"},
       }) {
    EXPECT_EQ(SpellExpression(text), program) << text;
  }
}

TEST(ParseExpressionTest, FindsTheEndOfAResidentsName) {
  for (const auto& [text, program] : Cases{
           {"@model/layer-0.weight", "load(@model/layer-0.weight)"},
           {"@models--01-ai--Yi/w", "load(@models--01-ai--Yi/w)"},
           {"@a--1", "load(@a); arithmetic(2, load, -1)"},
           {"@größe", "load(@größe)"},
           {"@\"my (points\"", "load(@my (points)"},
           {"@a-@a", "load(@a); arithmetic(2, load, load)"},
           {"@a / 2", "load(@a); arithmetic(4, load, 2)"},
           {"@a[(@')'),]", "load(@a); load_2(@)); getitem(load, [load_2])"},
       }) {
    EXPECT_EQ(SpellExpression(text), program) << text;
  }
}

TEST(ParseExpressionTest, TakesOperandsFromAReader) {
  const OperandReader reader = [](Scanner& scanner) -> std::optional<Expr> {
    if (!scanner.ConsumeWord("x")) return std::nullopt;
    return Load("bound");
  };
  EXPECT_EQ(SpellExpression("x > 1", reader), "load(@bound); compare(5, load, 1)");
}

TEST(ParseExpressionTest, ExplainsCommonMistakes) {
  for (const auto& [text, message] : Cases{
           {"@a > 0 & @a < 5", "comparisons do not chain"},
           {"0 < @a < 5", "at character 8"},
           {"(@a > 0) and (@a < 5)", "use & for \"and\" at character 10"},
           {"(@a > 0) || @b", "use | for \"or\""},
           {"@a = 1", "use == to compare"},
           {"summ(@a)", "there is no function \"summ\"; the nearest is sum, at character 1"},
           {"sum(@a, axes=0)", "sum has no parameter \"axes\"; it has a, axis, dtype, keepdims"},
           {"sum(axis=0, @a)", "without a keyword follows one that has one"},
           {"sum(@a, dtype=float31)", "\"float31\"; the nearest is float32, at character 15"},
           {"topk(@a)[0]", "topk needs k"},
           {"topk(@a, 3)", "topk gives a tuple; pick a result with [0] or [1]"},
           {"1 << -1", "cannot be shifted by -1"},
           {"@a >", "at the end"},
           {"@", "expected a name after the @"},
           {"@'a", "no closing quote"},
           {"abs @a", "expected an operator; there is no matrix product, at character 5"},
           {"sqrt(@a, 2)", "sqrt takes 1 argument, not 2 at character 1"},
           {"np.minimum(@a)", "minimum takes 2 arguments, not 1 at character 1"},
           {"isnan()", "isnan takes 1 argument, not 0"},
           {"maximum(@a 1)", "expected \")\" at character 12"},
           {"(@a", "expected \")\" at the end"},
           {"@a[0", "expected \"]\" at the end"},
       }) {
    EXPECT_THAT(ParseExpression(text), IsRefused(Reason::kInvalidValue, message)) << text;
  }
}

TEST(ParseExpressionTest, BoundsItsDepth) {
  for (const std::string_view opening : {"(", "-", "~", "abs(", "minimum(1, ", "@a[", "@a[("}) {
    EXPECT_THAT(ParseExpression(Repeat(opening, 5000) + "@a"),
                IsRefused(Reason::kInvalidValue, "nests more than 64 deep"))
        << opening;
  }
  EXPECT_THAT(ParseIndex(Repeat("(", 5000)), IsRefused(Reason::kInvalidValue, "nests more than"));
  EXPECT_THAT(ParseExpression("@a" + Repeat(" + 1", 5000)),
              IsRefused(Reason::kLimitExceeded, "operations deep"));
}

}  // namespace
}  // namespace tensift
