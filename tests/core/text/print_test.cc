// Each expected string is what NumPy 2.5 printed.
#include "core/text/print.h"

#include <numeric>
#include <utility>

#include "core/text/literal.h"
#include "gtest/gtest.h"
#include "tests/sample_tensors.h"

namespace tensift {
namespace {

using enum DType;

std::string Print(std::string_view literal, DType dtype) {
  return FormatTensor(ParseTensor(literal, dtype).value());
}

std::string PrintRange(Shape shape) {
  const Tensor tensor = Tensor::Allocate(kInt32, std::move(shape)).value();
  std::iota(tensor.elements<int32_t>().begin(), tensor.elements<int32_t>().end(), 0);
  return FormatTensor(tensor);
}

TEST(Print, ShowsA0dTensorAsANumber) {
  EXPECT_EQ(Print("True", kBool), "True");
  EXPECT_EQ(Print("-3", kInt8), "-3");
  EXPECT_EQ(Print("1", kFloat32), "1.0");
  EXPECT_EQ(Print("0.1", kFloat16), "0.1");
  EXPECT_EQ(Print("1e6", kFloat32), "1e+06");
  EXPECT_EQ(Print("1e6", kFloat64), "1000000.0");
  EXPECT_EQ(Print("0.1234567890123", kFloat64), "0.1234567890123");
  EXPECT_EQ(Print("2j", kComplex64), "2j");
  EXPECT_EQ(Print("1-2.5j", kComplex128), "(1-2.5j)");
}

TEST(Print, AlignsColumns) {
  EXPECT_EQ(Print("[[True, False], [False, True]]", kBool),
            "[[ True False]\n"
            " [False  True]]");
  EXPECT_EQ(Print("[[1, -128], [30, 4]]", kInt8),
            "[[   1 -128]\n"
            " [  30    4]]");
  EXPECT_EQ(Print("[0, 18446744073709551615]", kUInt64),
            "[                   0 18446744073709551615]");
  EXPECT_EQ(Print("[[1.5, -2], [0.25, nan]]", kFloat32),
            "[[ 1.5  -2.  ]\n"
            " [ 0.25   nan]]");
  EXPECT_EQ(Print("[1, -inf]", kFloat64), "[  1. -inf]");
  EXPECT_EQ(Print("[1.5+2j, -10-0.25j]", kComplex64), "[  1.5+2.j   -10. -0.25j]");
  EXPECT_EQ(Print("[1, 0.1, 200]", kBFloat16), "[1 0.100098 200]");
}

TEST(Print, UsesTheFewestDigitsUpToEight) {
  EXPECT_EQ(Print("[0.1, 0.333333333333]", kFloat16), "[0.1    0.3333]");
  EXPECT_EQ(Print("[0.1, 0.333333333333]", kFloat32), "[0.1        0.33333334]");
  EXPECT_EQ(Print("[0.1, 0.333333333333]", kFloat64), "[0.1        0.33333333]");
}

TEST(Print, TurnsToExponentsForAWideRange) {
  EXPECT_EQ(Print("[1, 1000]", kFloat64), "[   1. 1000.]");
  EXPECT_EQ(Print("[1, 1001]", kFloat64), "[1.000e+00 1.001e+03]");
  EXPECT_EQ(Print("[0.00001, nan]", kFloat64), "[1.e-05    nan]");
  EXPECT_EQ(Print("[1e7]", kFloat64), "[10000000.]");
  EXPECT_EQ(Print("[1e7]", kFloat32), "[1.e+07]");
  EXPECT_EQ(Print("[1.5, -1e100]", kFloat64), "[ 1.5e+000 -1.0e+100]");
}

TEST(Print, WrapsLinesAndPartsBlocks) {
  EXPECT_EQ(PrintRange({0, 3}), "[]");
  EXPECT_EQ(PrintRange({2, 26}),
            "[[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
            "  24 25]\n"
            " [26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49\n"
            "  50 51]]");
  EXPECT_EQ(PrintRange({2, 2, 2}),
            "[[[0 1]\n"
            "  [2 3]]\n"
            "\n"
            " [[4 5]\n"
            "  [6 7]]]");
}

TEST(Print, SummarisesPast1000Elements) {
  EXPECT_EQ(PrintRange({1001}), "[   0    1    2 ...  998  999 1000]");
  EXPECT_EQ(PrintRange({7, 200}),
            "[[   0    1    2 ...  197  198  199]\n"
            " [ 200  201  202 ...  397  398  399]\n"
            " [ 400  401  402 ...  597  598  599]\n"
            " ...\n"
            " [ 800  801  802 ...  997  998  999]\n"
            " [1000 1001 1002 ... 1197 1198 1199]\n"
            " [1200 1201 1202 ... 1397 1398 1399]]");
  EXPECT_EQ(PrintRange({200, 6}),
            "[[   0    1    2    3    4    5]\n"
            " [   6    7    8    9   10   11]\n"
            " [  12   13   14   15   16   17]\n"
            " ...\n"
            " [1182 1183 1184 1185 1186 1187]\n"
            " [1188 1189 1190 1191 1192 1193]\n"
            " [1194 1195 1196 1197 1198 1199]]");
}

TEST(Print, ShowsPackedBoolsAsBools) {
  const Tensor bools = NoiseTensor(kBool, {3, 700});
  EXPECT_EQ(FormatTensor(PackedCopy(bools)), FormatTensor(bools));
}

}  // namespace
}  // namespace tensift
