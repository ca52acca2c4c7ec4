// What whole operations cost, as the PTX runner counts it: from a mask of bools, on float32, with
// half of the mask true.
#include <algorithm>
#include <memory>
#include <random>
#include <set>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/gpu.h"
#include "tests/ptx/card.h"
#include "tests/server/ops/without_store.h"

namespace tensift::ops {
namespace {

constexpr int64_t kRows = 1 << 15;

Tensor Zeros(DType dtype, const Shape& shape) {
  Tensor zeros = Tensor::Allocate(dtype, shape).value();
  std::fill_n(zeros.buffer.data(), zeros.byte_size(), std::byte{0});
  return zeros;
}

// Exactly half is true.
Tensor HalfTrue(const Shape& shape) {
  const Tensor mask = Zeros(DType::kBool, shape);
  std::fill_n(mask.buffer.data<uint8_t>(), mask.size() / 2, 1);
  std::ranges::shuffle(mask.elements<uint8_t>(), std::mt19937());
  return mask;
}

// Runs an operation on `x`, `m` and `v`. As its allocator, it sees which buffer is x's.
class Cost : private Allocator {
 public:
  Cost(const Operation& operation, const TensorMap& inputs) : x_(inputs.at("x")) {
    const auto gpus = kernels::OpenGpus().value();
    const auto stream = gpus.front()->NewStream().value();
    memory_ = stream->device_memory();
    ptx::CurrentCard().counts.emplace();
    Context context(*stream, Heap(), *this);
    EXPECT_EQ(Execute({inputs, {{operation}}}, context).status(), absl::OkStatus());
    grids_ = *std::exchange(ptx::CurrentCard().counts, std::nullopt);
    x_address_ = reinterpret_cast<uint64_t>(std::exchange(x_buffer_, {}).data());
  }

  // For 32 elements of x.
  double instructions() const { return Total(&ptx::Counts::instructions); }
  double divisions() const { return Total(&ptx::Counts::divisions); }

  // Each sector of x counts once for each instruction that loads from it.
  int64_t sectors_loaded() const {
    int64_t total = 0;
    for (const ptx::Counts& grid : grids_) {
      for (const auto& [sector, times] : grid.loads.touches) {
        if (std::cmp_less(sector * ptx::kSectorBytes - x_address_, x_.byte_size())) total += times;
      }
    }
    return total;
  }

  // Of CUB's radix sort, which takes one for each eight bits of its keys.
  int sort_passes() const {
    return std::ranges::count_if(grids_, [](const ptx::Counts& grid) {
      return grid.kernel.find("RadixSortOnesweepKernel") != std::string::npos;
    });
  }

 private:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    ASSIGN_OR_RETURN(Buffer buffer, memory_->Allocate(bytes));
    if (bytes != x_.byte_size() || x_buffer_.size() > 0) return buffer;
    // Keeps the address taken, yet leaves the operation the only handle that it can see.
    x_buffer_ = buffer;
    return Buffer(std::make_shared<Buffer>(buffer), buffer.data(), bytes);
  }

  double Total(int64_t ptx::Counts::* field) const {
    int64_t total = 0;
    for (const ptx::Counts& grid : grids_) total += grid.*field;
    return 32.0 * total / x_.size();
  }

  const Tensor x_;
  Allocator* memory_;
  Buffer x_buffer_;
  uint64_t x_address_;
  std::vector<ptx::Counts> grids_;
};

// A few for each warp are far under this, and one for each element is over it.
void ExpectCheap(const Cost& cost) {
  EXPECT_GT(cost.instructions(), 1);
  EXPECT_LE(cost.instructions(), 60);
  EXPECT_LE(cost.divisions(), 0.1);
}

// Selects, assigns and fills under a mask over one axis of a matrix.
void ExpectCheapAlong(int axis, const Shape& shape) {
  SCOPED_TRACE(FormatShape(shape));
  const Tensor x = Zeros(DType::kFloat32, shape);
  const Tensor mask = HalfTrue({shape[axis]});
  std::set<int64_t> needed;
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t bit = axis == 0 ? i / shape[1] : i % shape[1];
    if (*mask.buffer.data<uint8_t>(bit)) needed.insert(i * sizeof(float) / ptx::kSectorBytes);
  }
  Index<Ref> index(axis, Slice{});
  index.emplace_back(Ref{"m"});

  const Cost select(op::GetItem{{"x"}, index}, {{"x", x}, {"m", mask}});
  ExpectCheap(select);
  EXPECT_GE(select.sectors_loaded(), std::ssize(needed));
  EXPECT_LE(select.sectors_loaded(), 2 * std::ssize(needed));

  Shape selected = shape;
  selected[axis] /= 2;
  const TensorMap inputs = {{"x", x}, {"m", mask}, {"v", Zeros(DType::kFloat32, selected)}};
  ExpectCheap(Cost(op::SetItem{{"x"}, index, Ref{"v"}}, inputs));
  ExpectCheap(Cost(op::SetItem{{"x"}, index, Scalar(0.0)}, {{"x", x}, {"m", mask}}));
}

TEST(Counts, RowMasks) {
  for (const int64_t columns : {1, 2, 3, 4, 5, 17}) ExpectCheapAlong(0, {kRows, columns});
  ExpectCheapAlong(0, {100, 1001});
  ExpectCheapAlong(0, {10, 20001});
}

TEST(Counts, ColumnMasks) {
  for (const int64_t columns : {2, 4, 6, 64, 1000, 1026, 5000, 50000}) {
    ExpectCheapAlong(1, {8 * kRows / columns, columns});
  }
}

TEST(Counts, Nonzero) {
  for (const Shape& shape : {Shape{8 * kRows}, Shape{2 * kRows, 4}, Shape{300, 1000}}) {
    SCOPED_TRACE(FormatShape(shape));
    const Cost nonzero(op::Nonzero{{"x"}}, {{"x", HalfTrue(shape)}});
    ExpectCheap(nonzero);
    EXPECT_LE(nonzero.sectors_loaded(), 2 * ElementCount(shape) / ptx::kSectorBytes);
  }
}

TEST(Counts, AFillStoresWholeVectors) {
  const Index<Ref> from_the_second = {Slice{.start = 1}};
  const Cost fill(op::SetItem{{"x"}, from_the_second, Scalar(1.0)},
                  {{"x", Zeros(DType::kFloat32, {kRows})}});
  EXPECT_LE(fill.instructions(), 10);

  // An instruction stores 512 of these bytes, and else it would store 32.
  const Tensor bytes = Zeros(DType::kUInt8, {256, 1024});
  const Cost rows(op::SetItem{{"x"}, {Ref{"m"}}, Scalar(true)},
                  {{"x", bytes}, {"m", HalfTrue({256})}});
  EXPECT_LE(rows.instructions(), 5);
  const Cost left(op::SetItem{{"x"}, {Slice{}, Slice{.stop = 512}}, Scalar(true)}, {{"x", bytes}});
  EXPECT_LE(left.instructions(), 5);
}

TEST(Counts, AScatterSortsTheBitsThatCanDifferAndAMasksNotAtAll) {
  const Tensor x = Zeros(DType::kFloat32, {kRows, 2});
  const Tensor many = Zeros(DType::kInt64, {20000});
  const auto passes = [&](const Index<Ref>& index, const Tensor& m) {
    return Cost(op::SetItem{{"x"}, index, Scalar(1.0)}, {{"x", x}, {"m", m}}).sort_passes();
  };
  EXPECT_EQ(passes({Ref{"m"}}, many), 2);
  EXPECT_EQ(passes({0, Ref{"m"}}, many), 1);
  EXPECT_EQ(passes({Ref{"m"}, 1}, HalfTrue({kRows})), 0);
}

}  // namespace
}  // namespace tensift::ops
