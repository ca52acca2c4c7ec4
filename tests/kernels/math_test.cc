// The primitives that compute with their elements.

#include <algorithm>
#include <numeric>
#include <type_traits>

#include "tests/kernels/kernel_test.h"

namespace tensift::kernels {
namespace {

using enum DType;

template <class T>
T* As(Bytes& bytes) {
  return reinterpret_cast<T*>(bytes.data());
}

template <class Wide>
void NarrowInto(DType to, Wide value, uint8_t* out) {
  VisitDType(to, [&]<class To>(To) { *reinterpret_cast<To*>(out) = Narrow<To>(value); });
}

Bytes Converted(Bytes x, DType from, DType to) {
  const int64_t size = std::ssize(x) / Width(from);
  const int width = Width(to);
  Bytes out(size * width);
  VisitDType(from, [&]<class From>(From) {
    for (int64_t i = 0; i < size; ++i) NarrowInto(to, Widen(As<From>(x)[i]), &out[i * width]);
  });
  return out;
}

class MathTest : public KernelTest {
 protected:
  testing::AssertionResult Casts(DType from, const Bytes& x, DType to) {
    const Bytes expected = Converted(x, from, to);
    const int64_t size = std::ssize(x) / Width(from);
    void* out = RoomFor(expected, Width(to));
    return YieldsNumbers(Cast{from, Put(x, Width(from)), size, to, out}, out, to, expected)
           << ", casting " << size << " of " << Name(from) << " to " << Name(to);
  }

  // Shapes for elementwise work in `dtype`.
  std::vector<Case> Cases(DType dtype) {
    std::vector<Case> cases;
    for (const int64_t size : {1, 63, 64, 65, 4999}) cases.push_back({0, {size}, true});
    for (int i = 0; i < 4; ++i) cases.push_back({0, random_.SmallShape(3, 6000), false});
    if (dtype == kFloat64) cases.push_back({0, {LargeSize(8) / 2}, false});
    return cases;
  }

  // An operand, often of another dtype. Leaves its sequence, cast to `dtype`, in `values`.
  TypedSource PutOperand(Case test, DType dtype, Bytes& values) {
    const DType other = kAllDTypes[random_.Below(kAllDTypes.size())];
    const DType own = !test.contiguous && Promote(other, dtype) == dtype ? other : dtype;
    test.width = Width(own);
    Operand operand = random_.Elements(test);
    operand.bytes = random_.Numbers(own, Extent(operand.layout));
    values = Converted(operand.Sequence(), own, dtype);
    return {own, Put(operand).data, operand.layout};
  }

  template <class T>
  void CheckCompare(const Case& test, DType dtype, Relation relation) {
    Bytes a, b;
    Compare compare{relation, dtype, PutOperand(test, dtype, a), PutOperand(test, dtype, b)};
    Flags flags(test.size());
    for (size_t i = 0; i < flags.size(); ++i) flags[i] = Holds(relation, As<T>(a)[i], As<T>(b)[i]);
    const std::vector<uint64_t> expected = Words(flags);
    compare.words = RoomFor(expected);
    EXPECT_TRUE(Yields(compare, compare.words, expected))
        << test << Name(dtype) << ", relation " << static_cast<int>(relation);
  }

  template <class T>
  void CheckArithmetic(const Case& test, DType dtype, Function function) {
    constexpr DType kFromFloat[] = {kFloat32, kFloat16, kBFloat16};
    Bytes a;
    const TypedSource first = PutOperand(test, dtype, a);
    Bytes b = a;
    Arithmetic arithmetic{function, dtype, first,
                          function >= Function::kNegative ? first : PutOperand(test, dtype, b),
                          dtype == kFloat32 ? kFromFloat[random_.Below(3)] : dtype};
    std::transform(As<T>(a), As<T>(a) + test.size(), As<T>(b), As<T>(a),
                   [=](T x, T y) { return Calculate(function, x, y); });
    const Bytes expected = Converted(a, dtype, arithmetic.out_dtype);
    arithmetic.out = RoomFor(expected, Width(arithmetic.out_dtype));
    EXPECT_TRUE(YieldsNumbers(arithmetic, arithmetic.out, arithmetic.out_dtype, expected))
        << test << Name(dtype) << ", function " << static_cast<int>(function);
  }

  // Floats are of many magnitudes, so that another order of adding gives another sum.
  template <class T, class Sum>
  void CheckSum(DType dtype, const Layout& kept, const Layout& summed) {
    Bytes x = random_.Numbers(dtype, Extent(kept) + Extent(summed) - 1);
    if constexpr (std::is_floating_point_v<T>) {
      std::generate_n(As<T>(x), x.size() / sizeof(T),
                      [&] { return T(random_.Below(2001) - 1000) / T(1 + random_.Below(1000)); });
    }
    const std::vector<int64_t> starts = Offsets(kept);
    const std::vector<int64_t> terms = Offsets(summed);
    std::vector<Sum> expected(CeilDiv(summed.size(), kSumBlock) * starts.size());
    for (size_t r = 0; r < terms.size(); ++r) {
      for (size_t j = 0; j < starts.size(); ++j) {
        expected[r / kSumBlock * starts.size() + j] += Convert<Sum>(As<T>(x)[starts[j] + terms[r]]);
      }
    }
    Sum* out = RoomFor(expected);
    EXPECT_TRUE(Yields(SumBlocks{dtype, Put(x, sizeof(T)), kept, summed, out}, out, expected))
        << Name(dtype) << ", kept " << Describe(kept) << "summed " << Describe(summed);
  }
};

TEST_F(MathTest, CastAgreesWithConvertForEveryPair) {
  for (const DType from : kAllDTypes) {
    for (const DType to : kAllDTypes) {
      if (from == to) continue;
      for (const int64_t size : {1 + random_.Below(70), 2100 + random_.Below(70)}) {
        EXPECT_TRUE(Casts(from, random_.Numbers(from, size), to));
      }
    }
  }
  EXPECT_TRUE(Casts(kInt16, random_.Numbers(kInt16, LargeSize(8)), kFloat64));
  EXPECT_TRUE(Casts(kComplex128, random_.Numbers(kComplex128, LargeSize(16)), kInt8));
}

TEST_F(MathTest, CastIsRightForEveryHalfAndBetweenEachTwo) {
  Bytes halves(2 << 16);
  std::iota(As<uint16_t>(halves), As<uint16_t>(halves) + (1 << 16), 0);
  for (const DType half : {kFloat16, kBFloat16}) {
    EXPECT_TRUE(Casts(half, halves, kFloat32));
    Bytes floats = Converted(halves, half, kFloat32);
    float* values = As<float>(floats);
    for (int i = 0; i + 1 < 1 << 16; ++i) values[i] += (values[i + 1] - values[i]) / 2;
    EXPECT_TRUE(Casts(kFloat32, floats, half));
  }
}

TEST_F(MathTest, CompareAgreesWithHolds) {
  for (const DType dtype : kAllDTypes) {
    VisitDType(dtype, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T> || kIsComplex<T>) {
        using enum Relation;
        for (const Relation relation : {kEqual, kNotEqual, kLess, kLessEqual}) {
          for (const Case& test : Cases(dtype)) CheckCompare<T>(test, dtype, relation);
        }
      }
    });
  }
}

TEST_F(MathTest, ArithmeticAgreesWithCalculate) {
  for (const DType dtype : kAllDTypes) {
    VisitDType(dtype, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) {
        using enum Function;
        for (const Function function : {kAdd, kSubtract, kMultiply, kDivide, kNegative, kAbs}) {
          if (function == kDivide && IsInteger(dtype)) continue;
          for (const Case& test : Cases(dtype)) CheckArithmetic<T>(test, dtype, function);
        }
      }
    });
  }
}

TEST_F(MathTest, SumBlocksAddsInTheFixedOrder) {
  std::vector<Shape> shapes = {{600, 600}, {LargeSize(8)}, {3, LargeSize(8) / 2}};
  for (int i = 0; i < 100; ++i) shapes.push_back(random_.SmallShape(4, 10000));
  for (const Shape& shape : shapes) {
    const Layout view =
        random_.Below(2) ? Layout::Broadcast(shape, shape) : random_.View(shape, false);
    Layout kept{.offset = view.offset};
    Layout summed;
    for (const Axis& axis : view.axes) (random_.Below(2) ? kept : summed).axes.push_back(axis);
    CheckSum<Bool, int64_t>(kBool, kept, summed);
    CheckSum<uint64_t, uint64_t>(kInt64, kept, summed);
    CheckSum<float, float>(kFloat32, kept, summed);
    CheckSum<double, double>(kFloat64, kept, summed);
  }
}

}  // namespace
}  // namespace tensift::kernels
