// SumBlocks.

#include <algorithm>
#include <type_traits>

#include "tests/kernels/kernel_test.h"

namespace tensift::kernels {
namespace {

using enum DType;

template <class T>
T* As(Bytes& bytes) {
  return reinterpret_cast<T*>(bytes.data());
}

class SumTest : public KernelTest {
 protected:
  // Floats are of many magnitudes, so that another order of adding gives another sum.
  template <class T>
  void CheckSum(DType dtype, const Layout& kept, const Layout& summed) {
    Bytes x = random_.Numbers(dtype, Reach(kept) + Reach(summed) - 1);
    if constexpr (std::is_floating_point_v<T>) {
      std::generate_n(As<T>(x), x.size() / sizeof(T),
                      [&] { return T(random_.Below(2001) - 1000) / T(1 + random_.Below(1000)); });
    }
    const std::vector<int64_t> starts = Offsets(kept);
    const std::vector<int64_t> terms = Offsets(summed);
    std::vector<T> expected(CeilDiv(summed.size(), kSumBlock) * starts.size());
    for (size_t r = 0; r < terms.size(); ++r) {
      for (size_t j = 0; j < starts.size(); ++j) {
        expected[r / kSumBlock * starts.size() + j] += As<T>(x)[starts[j] + terms[r]];
      }
    }
    T* out = RoomFor(expected);
    EXPECT_TRUE(Yields(SumBlocks{dtype, Put(x, sizeof(T)), kept, summed, out}, out, expected))
        << Name(dtype) << ", kept " << Describe(kept) << "summed " << Describe(summed);
  }
};

TEST_F(SumTest, AddsInTheFixedOrder) {
  std::vector<Shape> shapes = {{600, 600}, {LargeSize(8)}, {3, LargeSize(8) / 2}};
  for (int i = 0; i < 100; ++i) shapes.push_back(random_.SmallShape(4, 10000));
  for (const Shape& shape : shapes) {
    const Layout view =
        random_.Below(2) ? Layout::Broadcast(shape, shape) : random_.View(shape, false);
    Layout kept{.offset = view.offset};
    Layout summed;
    for (const Axis& axis : view.axes) (random_.Below(2) ? kept : summed).axes.push_back(axis);
    CheckSum<uint64_t>(kInt64, kept, summed);
    CheckSum<float>(kFloat32, kept, summed);
    CheckSum<double>(kFloat64, kept, summed);
  }
}

}  // namespace
}  // namespace tensift::kernels
