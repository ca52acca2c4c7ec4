#include <cmath>
#include <limits>

#include "core/tensor/cast.h"
#include "core/tensor/scalar.h"
#include "gtest/gtest.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

using enum DType;

// Every finite value survives a round trip, and every midpoint goes to its even neighbour.
template <class H>
void ExpectRoundsToNearestEven() {
  using Bits = decltype(H::bits);
  for (Bits bits = 0; bits + 1U < H::kOverflow; ++bits) {
    const double low = H{bits}.ToFloat();
    const double middle = (low + H{static_cast<Bits>(bits + 1)}.ToFloat()) / 2;
    ASSERT_EQ(H::From(low).bits, bits);
    ASSERT_EQ(H::From(-low).bits, bits | H::kSign);
    ASSERT_EQ(H::From(middle).bits, bits + bits % 2);
    ASSERT_EQ(H::From(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(H::From(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
}

TEST(ShortFloat, RoundsToNearestEven) {
  ExpectRoundsToNearestEven<Float16>();
  ExpectRoundsToNearestEven<BFloat16>();
  ExpectRoundsToNearestEven<Float8E4M3FN>();
  ExpectRoundsToNearestEven<Float8E5M2>();
}

TEST(ShortFloat, KeepsTheEndsOfItsRange) {
  EXPECT_EQ(Float16{1}.ToFloat(), 0x1p-24);
  EXPECT_EQ(Float16::From(65519).ToFloat(), 65504);
  EXPECT_EQ(Float16::From(65520).ToFloat(), INFINITY);
  EXPECT_EQ(BFloat16::From(-1e300).ToFloat(), -INFINITY);
  EXPECT_EQ(BFloat16::From(1.0).bits, 0x3F80);
  EXPECT_TRUE(std::isnan(Float16::From(NAN).ToFloat()));
}

TEST(Convert, RoundsALargeIntegerOnce) {
  constexpr int64_t kJustPastATie = (int64_t{257} << 52) + 1;
  EXPECT_EQ(Convert<BFloat16>(kJustPastATie).ToFloat(), 258 * 0x1p52);
  EXPECT_EQ(Convert<BFloat16>(-kJustPastATie).ToFloat(), -258 * 0x1p52);
}

TEST(Convert, TruncatesAndWrapsAFloat) {
  EXPECT_EQ(Convert<int32_t>(-3.9), -3);
  EXPECT_EQ(Convert<uint8_t>(-1.0), 255);
  EXPECT_EQ(Convert<uint64_t>(0x1.8p63), uint64_t{3} << 62);
  EXPECT_EQ(Convert<int64_t>(-0x1p63), std::numeric_limits<int64_t>::min());
  for (double wild : {double{NAN}, double{INFINITY}, -1e300}) EXPECT_EQ(Convert<int64_t>(wild), 0);
}

TEST(Promote, FollowsNumPy) {
  EXPECT_EQ(Promote(kBool, kUInt8), kUInt8);
  EXPECT_EQ(Promote(kInt8, kUInt8), kInt16);
  EXPECT_EQ(Promote(kUInt64, kInt8), kFloat64);
  EXPECT_EQ(Promote(kInt8, kBFloat16), kBFloat16);
  EXPECT_EQ(Promote(kInt16, kFloat16), kFloat32);
  EXPECT_EQ(Promote(kFloat16, kBFloat16), kFloat32);
  EXPECT_EQ(Promote(kInt64, kFloat32), kFloat64);
  EXPECT_EQ(Promote(kInt16, kComplex64), kComplex64);
  EXPECT_EQ(Promote(kInt32, kComplex64), kComplex128);
}

TEST(Scalar, IsWeak) {
  EXPECT_EQ(Promote(kBFloat16, Scalar(0.1)), kBFloat16);
  EXPECT_EQ(Promote(kUInt8, Scalar(-1000)), kUInt8);
  EXPECT_EQ(Promote(kBool, Scalar(1)), kInt64);
  EXPECT_EQ(Promote(kInt8, Scalar(0.5)), kFloat64);
  EXPECT_EQ(Promote(kFloat16, Scalar(std::complex(0.0, 1.0))), kComplex64);
}

TEST(Scalar, MustFitAnIntegerDtype) {
  EXPECT_THAT(ScalarTensor(255.9, kUInt8), IsOk());
  EXPECT_THAT(ScalarTensor(-0.9, kUInt8), IsOk());
  EXPECT_THAT(ScalarTensor(256, kUInt8),
              IsRefused(Reason::kScalarOverflow, "256 does not fit uint8, which holds 0 to 255"));
  EXPECT_THAT(ScalarTensor(0x1p63, kInt64), IsRefused(Reason::kScalarOverflow, "int64"));
  EXPECT_THAT(ScalarTensor(double{NAN}, kInt32), IsRefused(Reason::kInvalidValue, "nan"));
  EXPECT_THAT(ScalarTensor(std::complex(1.0, 2.0), kFloat32),
              IsRefused(Reason::kWrongDtype, "(1+2j)"));
}

}  // namespace
}  // namespace tensift
