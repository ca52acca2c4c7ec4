#include "core/tensor/dtype.h"

#include <cmath>

#include "core/tensor/cast.h"
#include "gtest/gtest.h"

namespace tensift {
namespace {

double RoundedTo(DType dtype, double value) {
  return VisitDType(dtype, [&]<class T>(T) { return Convert<double>(Convert<T>(value)); });
}

TEST(DTypeTable, HasEachTypesNameAndWidth) {
  for (DType dtype : kAllDTypes) {
    EXPECT_EQ(ParseDType(Name(dtype)), dtype);
    EXPECT_EQ(Width(dtype), VisitDType(dtype, [](auto zero) { return int{sizeof zero}; }));
  }
}

TEST(DTypeTable, HasEachFloatsPrecisionAndRange) {
  for (DType dtype : kAllDTypes) {
    if (KindOf(dtype) < Kind::kFloat) continue;
    SCOPED_TRACE(Name(dtype));
    const auto [exponent_bits, fraction_bits] = RowOf(dtype).floats;
    const double epsilon = std::ldexp(1, -fraction_bits);
    EXPECT_EQ(RoundedTo(dtype, 1 + epsilon), 1 + epsilon);
    EXPECT_EQ(RoundedTo(dtype, 1 + epsilon / 2), 1);
    const double largest_power = std::ldexp(1, (1 << (exponent_bits - 1)) - 1);
    EXPECT_EQ(RoundedTo(dtype, largest_power), largest_power);
    EXPECT_EQ(RoundedTo(dtype, 2 * largest_power), INFINITY);
  }
}

TEST(DTypeTable, FindsThePartsOfComplexNumbers) {
  EXPECT_EQ(PartDType(DType::kComplex64), DType::kFloat32);
  EXPECT_EQ(PartDType(DType::kComplex128), DType::kFloat64);
}

}  // namespace
}  // namespace tensift
