// Seeded random cases of every dtype, against loops that visit one element at a time.

#include <cstring>
#include <random>
#include <vector>

#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

constexpr int kRounds = 8;

class RandomTest : public OperationTest {
 protected:
  int64_t Below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  // Mostly short axes, and now and then one that spans several words of a mask.
  Shape AnyShape() {
    Shape shape(Below(4));
    for (int64_t& size : shape) size = Below(12) == 0 ? 0 : 1 + Below(5);
    if (!shape.empty() && Below(2) == 0) shape[Below(std::ssize(shape))] = 60 + Below(600);
    return shape;
  }

  // A shape that broadcasts to `shape`.
  Shape Shrunk(const Shape& shape) {
    Shape shrunk(shape.begin() + (Below(3) == 0 ? Below(std::ssize(shape) + 1) : 0), shape.end());
    for (int64_t& size : shrunk) size = Below(4) == 0 ? 1 : size;
    return shrunk;
  }

  Tensor AnyBytes(DType dtype, const Shape& shape) {
    const Tensor x = Tensor::Allocate(dtype, shape).value();
    for (int64_t i = 0; i < x.byte_size(); ++i) *x.buffer.data<uint8_t>(i) = Below(256);
    return x;
  }

  Tensor AnyMask(const Shape& shape) {
    const Tensor mask = Tensor::Allocate(kBool, shape).value();
    const int64_t density = Below(5);
    for (uint8_t& byte : mask.elements<uint8_t>()) byte = Below(4) < density ? 1 : 0;
    return mask;
  }

  // An index of x that is always in range.
  Index<Tensor> AnyIndex(const Shape& x) {
    Index<Tensor> index;
    const int64_t picks = Below(7);
    const bool masks = Below(3) == 0;
    bool masked = false;
    for (const int64_t size : x) {
      const int64_t kind = size == 0 ? 0 : Below(4);
      if (kind == 1) {
        index.emplace_back(Below(2 * size) - size);
      } else if (kind >= 2 && !masks) {
        const Tensor array = Tensor::Allocate(kInt64, {picks}).value();
        for (int64_t& i : array.elements<int64_t>()) i = Below(2 * size) - size;
        index.emplace_back(array);
      } else if (kind >= 2 && !std::exchange(masked, true)) {
        index.emplace_back(AnyMask({size}));
      } else {
        index.emplace_back(
            Slice{.start = Below(5) - 2, .step = Below(2) == 0 ? 1 : Below(2) * 4 - 2});
      }
    }
    return index;
  }

  Index<Ref> Named(const Index<Tensor>& index) {
    Index<Ref> named;
    for (const IndexItem<Tensor>& item : index) {
      if (const auto* array = std::get_if<Tensor>(&item)) named.emplace_back(In(*array));
      if (const auto* slice = std::get_if<Slice>(&item)) named.emplace_back(*slice);
      if (const auto* integer = std::get_if<int64_t>(&item)) named.emplace_back(*integer);
    }
    return named;
  }

  // The element of a tensor of shape `from` that broadcasting puts at `position` of `to`.
  static int64_t SourceOf(int64_t position, const Shape& from, const Shape& to) {
    int64_t element = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= from.size(); ++back) {
      const int64_t size = from[from.size() - back];
      element += position % to[to.size() - back] % size * stride;
      position /= to[to.size() - back];
      stride *= size;
    }
    return element;
  }

  static void Put(const Tensor& to, int64_t i, const Tensor& from, int64_t j) {
    const int width = Width(to.dtype);
    std::memcpy(to.buffer.data(i * width), from.buffer.data(j * width), width);
  }

  static Tensor Taken(const Tensor& x, absl::Span<const int64_t> elements, const Shape& shape) {
    const Tensor out = Tensor::Allocate(x.dtype, shape).value();
    for (int64_t i = 0; i < std::ssize(elements); ++i) Put(out, i, x, elements[i]);
    return out;
  }

  // x with `value`, broadcast to `shape`, written to `elements` one after another.
  static Tensor Written(const Tensor& x, absl::Span<const int64_t> elements, const Shape& shape,
                        const Tensor& value) {
    const Tensor out = Taken(x, Range(x.shape).elements<int64_t>(), x.shape);
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      Put(out, elements[i], value, SourceOf(i, value.shape, shape));
    }
    return out;
  }

 private:
  std::mt19937_64 random_{7};
};

TEST_F(RandomTest, SelectBroadcasts) {
  for (int round = 0; round < kRounds * std::ssize(kAllDTypes); ++round) {
    const Shape whole = AnyShape();
    const Tensor x = AnyBytes(kAllDTypes[round % kAllDTypes.size()], Shrunk(whole));
    const Tensor mask = AnyMask(Shrunk(whole));
    const Shape shape = BroadcastShapes(x.shape, mask.shape).value();
    std::vector<int64_t> elements;
    for (int64_t i = 0; i < ElementCount(shape); ++i) {
      if (mask.elements<uint8_t>()[SourceOf(i, mask.shape, shape)] != 0) {
        elements.push_back(SourceOf(i, x.shape, shape));
      }
    }
    ASSERT_THAT(Run(op::MaskedSelect{In(x), In(mask)}),
                Is(Taken(x, elements, {std::ssize(elements)})));
  }
}

TEST_F(RandomTest, SelectAndAssignAlongAxes) {
  for (int round = 0; round < kRounds * std::ssize(kAllDTypes); ++round) {
    const Tensor x = AnyBytes(kAllDTypes[round % kAllDTypes.size()], AnyShape());
    const ShapeSpan axes = x.shape;
    const int64_t start = Below(x.rank() + 1);
    const int64_t end = start + Below(x.rank() - start + 1);
    const Tensor mask = AnyMask({axes.begin() + start, axes.begin() + end});
    const absl::Span<uint8_t> truths = mask.elements<uint8_t>();
    std::vector<int64_t> elements;
    for (int64_t i = 0; i < x.size(); ++i) {
      if (truths[i / ElementCount(axes.subspan(end)) % mask.size()] != 0) elements.push_back(i);
    }
    const Shape shape =
        Concat(axes.first(start), {std::ranges::count(truths, 1)}, axes.subspan(end));
    ASSERT_THAT(Run(op::MaskedSelect{In(x), In(mask), start}), Is(Taken(x, elements, shape)));
    const Tensor value = AnyBytes(x.dtype, Shrunk(shape));
    ASSERT_THAT(Run(op::MaskedAssign{In(x), In(mask), In(value), start}),
                Is(Written(x, elements, shape, value)));
  }
}

// Indexing 0, 1, 2... shows which elements an index names. tests/conformance checks those against
// NumPy; this checks that reads and writes of every width go to the same ones.
TEST_F(RandomTest, GetAndSetAgreeOnWhatAnIndexNames) {
  for (int round = 0; round < kRounds * std::ssize(kAllDTypes); ++round) {
    const Tensor x = AnyBytes(kAllDTypes[round % kAllDTypes.size()], AnyShape());
    const Index<Tensor> index = AnyIndex(x.shape);
    const Tensor named = Run(op::GetItem{In(Range(x.shape)), Named(index)}).value();
    const absl::Span<int64_t> elements = named.elements<int64_t>();
    ASSERT_THAT(Run(op::GetItem{In(x), Named(index)}), Is(Taken(x, elements, named.shape)));
    const Tensor value = AnyBytes(x.dtype, Shrunk(named.shape));
    ASSERT_THAT(Run(op::SetItem{In(x), Named(index), In(value)}),
                Is(Written(x, elements, named.shape, value)));
  }
}

}  // namespace
}  // namespace tensift::ops
