#include "core/text/literal.h"

#include <cmath>
#include <limits>
#include <string>

#include "gtest/gtest.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

using enum DType;
using ::testing::ElementsAre;
using Z = std::complex<double>;

Scalar Number(std::string_view text) { return std::get<Scalar>(ParseLiteral(text).value()); }
std::string Inferred(std::string_view text) {
  return Describe(std::get<Tensor>(ParseLiteral(text).value()));
}
auto IsMistake(std::string_view text) { return IsRefused(Reason::kInvalidValue, text); }

TEST(Literal, IntegersAreExact) {
  EXPECT_EQ(Number(" 42\r\n"), Scalar(42));
  EXPECT_EQ(Number("- 7"), Scalar(-7));
  EXPECT_EQ(Number("+1_000"), Scalar(1000));
  EXPECT_EQ(Number("00"), Scalar(0));
  EXPECT_EQ(Number("0X_fE"), Scalar(254));
  EXPECT_EQ(Number("-0o17"), Scalar(-15));
  EXPECT_EQ(Number("0b101"), Scalar(5));
  EXPECT_EQ(Number("9007199254740993"), Scalar(9007199254740993));
  EXPECT_EQ(Number("-9223372036854775808"), Scalar(std::numeric_limits<int64_t>::min()));
  EXPECT_EQ(Number("18446744073709551615"), Scalar(std::numeric_limits<uint64_t>::max()));
}

TEST(Literal, ReadsFloatsComplexNumbersAndBools) {
  EXPECT_EQ(Number("1."), Scalar(1.0));
  EXPECT_EQ(Number("-.5E+1"), Scalar(-5.0));
  EXPECT_EQ(Number("1_0.2_5e-1"), Scalar(1.025));
  EXPECT_EQ(Number("1e999"), Scalar(double{INFINITY}));
  EXPECT_EQ(Number("-Infinity"), Number("-inf"));
  EXPECT_TRUE(std::isnan(std::get<double>(Number("NaN"))));
  EXPECT_TRUE(std::signbit(std::get<double>(Number("-0.0"))));
  EXPECT_EQ(Number("2j"), Scalar(Z(0, 2)));
  EXPECT_EQ(Number("(1 - 2.5e1J)"), Scalar(Z(1, -25)));
  EXPECT_EQ(Number("0xe+1j"), Scalar(Z(14, 1)));
  EXPECT_EQ(Number("True"), Scalar(true));
  EXPECT_EQ(Number("false"), Scalar(false));
}

TEST(Literal, InfersAsNumPyDoes) {
  EXPECT_EQ(Inferred("[True, false]"), "bool (2,)");
  EXPECT_EQ(Inferred("[[True, 2], (3, 4),]"), "int64 (2, 2)");
  EXPECT_EQ(Inferred("(1,)"), "int64 (1,)");
  EXPECT_EQ(Inferred("([(1), 2.5])"), "float64 (2,)");
  EXPECT_EQ(Inferred("[1, (2+1j)]"), "complex128 (2,)");
  EXPECT_EQ(Inferred("[True, 9223372036854775808]"), "uint64 (2,)");
  EXPECT_EQ(Inferred("[-1, 9223372036854775808]"), "float64 (2,)");
  EXPECT_EQ(Inferred("()"), "float64 (0,)");
  EXPECT_EQ(Inferred("[[], []]"), "float64 (2, 0)");
}

TEST(Literal, ConvertsEachElementOnce) {
  EXPECT_THAT(ParseTensor("[[True, 3.9], [9007199254740993, -4]]", kInt64)->elements<int64_t>(),
              ElementsAre(1, 3, 9007199254740993, -4));
  EXPECT_EQ(Describe(*ParseTensor("7")), "int64 ()");
  EXPECT_EQ(Describe(*ParseTensor("[]", kBool)), "bool (0,)");
  EXPECT_THAT(ParseTensor("[1, 256]", kUInt8), IsRefused(Reason::kScalarOverflow, "256"));
}

TEST(Literal, GivesThePositionOfAMistake) {
  EXPECT_THAT(ParseLiteral(""), IsMistake(R"(expected a number at the end of "")"));
  EXPECT_THAT(ParseLiteral("[1 2]"), IsMistake(R"(expected "," or "]" at character 4 of "[1 2]")"));
  EXPECT_THAT(ParseLiteral("(1, 2]"), IsMistake("or \")\" at character 6"));
  EXPECT_THAT(ParseLiteral("[1,,]"), IsMistake("expected a number at character 4"));
  EXPECT_THAT(ParseLiteral("1,5"), IsMistake("expected nothing more at character 2"));
  EXPECT_THAT(ParseTensor("1+2"), IsMistake("expected nothing more at character 2"));
  EXPECT_THAT(ParseLiteral("[[1, 2], [3]]"),
              IsMistake("ragged: shape (2,) is followed by shape (1,) at character 10"));
  EXPECT_THAT(ParseLiteral("[010]"), IsMistake("leading zero at character 2"));
  EXPECT_THAT(ParseLiteral("18446744073709551616"), IsMistake("64-bit"));
  EXPECT_THAT(ParseLiteral("-9223372036854775809"), IsMistake("64-bit"));
  for (const char* word : {"None", "Truer", "1__0", "_1", "1_", "1_.0", "0x", "0x1p3", "0b2", "1e",
                           "1.2.3", ".", "j"}) {
    EXPECT_THAT(ParseLiteral(word), IsMistake("is not a number at character 1")) << word;
  }
}

TEST(Literal, NestsAsDeepAsATensorHasAxes) {
  EXPECT_EQ(ParseTensor(std::string(64, '[') + std::string(64, ']'))->rank(), 64);
  EXPECT_THAT(ParseLiteral(std::string(1'000'000, '(')), IsMistake("64 deep at character 65"));
}

}  // namespace
}  // namespace tensift
