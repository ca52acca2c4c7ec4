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
    const auto [exponent_bits, fraction_bits, has_infinity] = RowOf(dtype).floats;
    const double epsilon = std::ldexp(1, -fraction_bits);
    EXPECT_EQ(RoundedTo(dtype, 1 + epsilon), 1 + epsilon);
    EXPECT_EQ(RoundedTo(dtype, 1 + epsilon / 2), 1);
    const double largest = LargestOf(dtype);
    EXPECT_EQ(std::ilogb(largest), (1 << (exponent_bits - 1)) - has_infinity);
    EXPECT_EQ(RoundedTo(dtype, largest), largest);
    EXPECT_FALSE(std::isfinite(RoundedTo(dtype, largest * (1 + epsilon))));
    EXPECT_EQ(std::isinf(RoundedTo(dtype, INFINITY)), has_infinity);
  }
}

TEST(DTypeTable, FindsThePartsOfComplexNumbers) {
  EXPECT_EQ(PartDType(DType::kComplex64), DType::kFloat32);
  EXPECT_EQ(PartDType(DType::kComplex128), DType::kFloat64);
}

}  // namespace
}  // namespace tensift
