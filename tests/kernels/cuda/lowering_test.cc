// 64-bit indexing, without the memory or the time that it takes: tensors of 2^37 elements lie in
// address space that is never touched, and only the last threads of each grid run.
#include "kernels/cuda/lowering.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cuda/launch.h"
#include "tests/ptx/card.h"

namespace tensift::kernels::cuda {
namespace {

using testing::ElementsAre;

// The last whole block starts here, and 100 positions follow it.
constexpr int64_t kFar = int64_t{1} << 37;
constexpr int64_t kSize = kFar + kBlockBits + 100;
// The true bits that are supposed to come before kFar.
constexpr int64_t kBefore = int64_t{1} << 35;

class FarEnd : public testing::Test {
 protected:
  FarEnd() {
    std::iota(x_ + kFar, x_ + kSize, 0);
    words_[kFar / kWordBits] = 0b1010;
    words_[kSize / kWordBits] = 1;
    counts_[kFar / kBlockBits] = kBefore;
    counts_[kFar / kBlockBits + 1] = kBefore + 2;
  }

  ~FarEnd() override {
    for (const auto pages : mapped_) munmap(pages.data(), pages.size());
  }

  template <class T>
  T* Zeros(int64_t size) {
    void* pages = mmap(nullptr, size * sizeof(T), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT_NE(pages, MAP_FAILED);
    mapped_.emplace_back(static_cast<std::byte*>(pages), size * sizeof(T));
    card_.memory.Add(pages, size * sizeof(T));
    return static_cast<T*>(pages);
  }

  void RunLastThreads(const Primitive& primitive) {
    const ptx::UsingCard here(card_);
    for (const Kernel& kernel : Lower(primitive, nullptr)) {
      Grid grid = std::get<Grid>(kernel);
      grid.begin = std::max(grid.begin, (grid.end - 1024) / kLanes * kLanes);
      ASSERT_EQ(LaunchKernel(grid, {}, nullptr), cudaSuccess);
      ASSERT_FALSE(card_.fault) << card_.fault->message;
    }
  }

  // The elements of x where the mask is true.
  std::vector<int> Selected() const { return {x_[kFar + 1], x_[kFar + 3], x_[kFar + 576]}; }

  ptx::Card card_;
  std::vector<std::span<std::byte>> mapped_;
  uint8_t* x_ = Zeros<uint8_t>(kSize);
  uint8_t* out_ = Zeros<uint8_t>(kSize);
  uint64_t* words_ = Zeros<uint64_t>(kSize / kWordBits + 1);
  int64_t* counts_ = Zeros<int64_t>(kSize / kBlockBits + 2);
  const Layout all_ = Layout::Contiguous(kSize);
  const Mask mask_ = {{words_, all_}, counts_};
};

TEST_F(FarEnd, CompressAndPositions) {
  RunLastThreads(Compress{1, {x_, all_}, mask_, out_});
  EXPECT_THAT(std::vector(out_ + kBefore, out_ + kBefore + 4), ElementsAre(1, 3, 64, 0));

  auto* positions = Zeros<int64_t>(kBefore + 3);
  RunLastThreads(Positions{mask_, all_, positions});
  EXPECT_THAT(std::vector(positions + kBefore, positions + kBefore + 3),
              ElementsAre(kFar + 1, kFar + 3, kFar + 576));
}

TEST_F(FarEnd, ExpandAndBlend) {
  std::iota(out_ + kBefore, out_ + kBefore + 3, 7);
  RunLastThreads(Expand{1, out_, mask_, x_});
  EXPECT_THAT(Selected(), ElementsAre(7, 8, 9));

  std::iota(out_ + kFar, out_ + kSize, 100);
  RunLastThreads(Blend{1, {out_, all_}, mask_.bits, x_});
  EXPECT_THAT(Selected(), ElementsAre(101, 103, 164));
  EXPECT_EQ(x_[kFar + 2], 2);
}

// Each of these masks has bits 1 and 3 true, and lies over a tensor whose elements repeat x's last.
TEST_F(FarEnd, BroadcastMasks) {
  auto* const words = Zeros<uint64_t>(1);
  auto* const counts = Zeros<int64_t>(2);
  words[0] = 0b1010;
  counts[1] = 2;
  const auto last_two = [&](const Shape& own, const Shape& shape) {
    const int64_t size = ElementCount(shape);
    const Source x{x_, {kFar, {{size / 12, 0}, {12, 1}}}};
    RunLastThreads(Compress{1, x, {{words, Layout::Broadcast(own, shape)}, counts}, out_});
    return std::vector(out_ + size / 2 - 2, out_ + size / 2);
  };
  constexpr int64_t kMany = int64_t{3} << 33;
  EXPECT_THAT(last_two({4}, {kMany, 4}), ElementsAre(9, 11));
  EXPECT_THAT(last_two({4, 1}, {4, kMany / 2}), ElementsAre(10, 11));
  EXPECT_THAT(last_two({4, 1}, {kMany / 4, 4, 3}), ElementsAre(10, 11));
  EXPECT_THAT(last_two({2, 1, 2}, {2, kMany / 8, 2}), ElementsAre(9, 11));
}

// The rows of one box would lie further apart than 32 bits can say.
TEST_F(FarEnd, AColumnMaskOverRowsOfBillions) {
  constexpr int64_t kColumns = int64_t{1} << 35;
  auto* const words = Zeros<uint64_t>(kColumns / kWordBits);
  words[kColumns / kWordBits - 1] = uint64_t{1} << 63;
  const Bits mask{words, Layout::Broadcast({kColumns}, {4, kColumns})};
  RunLastThreads(Blend{1, {x_ + kFar + 7, {0, {{4 * kColumns, 0}}}}, mask, out_});
  EXPECT_EQ(out_[4 * kColumns - 1], 7);
}

TEST_F(FarEnd, CopyAndGather) {
  RunLastThreads(Copy{1, {x_, all_}, out_, {kSize - 1, {{kSize, -1}}}});
  EXPECT_THAT(std::vector(out_, out_ + 2), ElementsAre(99, 98));

  RunLastThreads(Copy{1, {x_, {kFar + 9, {{kSize, 0}}}}, out_, all_});
  EXPECT_THAT(std::vector(out_ + kFar, out_ + kSize), testing::Each(9));

  auto* offsets = Zeros<int64_t>(2);
  offsets[0] = kFar + 5;
  offsets[1] = kFar + 200;
  RunLastThreads(Gather{1, x_, {{.axes = {{kFar / 2, 0}}}, offsets, 2, {}}, out_});
  EXPECT_THAT(std::vector(out_ + kFar - 2, out_ + kFar), ElementsAre(5, 200));
}

TEST_F(FarEnd, PackAndUnpack) {
  RunLastThreads(UnpackBits{words_, kSize, out_});
  EXPECT_THAT(std::vector(out_ + kFar, out_ + kFar + 4), ElementsAre(0, 1, 0, 1));

  RunLastThreads(PackBits{DType::kUInt8, x_, kSize, words_});
  EXPECT_EQ(words_[kFar / kWordBits], ~uint64_t{1});
}

TEST_F(FarEnd, Tapes) {
  constexpr Type kByte{DType::kUInt8};
  const Instruction x{Read{x_, all_}, kByte};
  RunLastThreads(Evaluate{{x, {Function::kAdd, kByte, {0, 0}}}, out_, all_, mask_.bits});
  EXPECT_THAT(std::vector(out_ + kFar, out_ + kFar + 5), ElementsAre(0, 2, 0, 6, 0));

  auto* const less = Zeros<uint64_t>(kSize / kWordBits + 1);
  const Instruction out{Read{out_, all_}, kByte};
  RunLastThreads(Evaluate{{x, out, {Relation::kLess, kBit, {0, 1}}}, less, all_});
  EXPECT_EQ(less[kFar / kWordBits], 0b1010);

  auto* const both = Zeros<uint64_t>(kSize / kWordBits + 1);
  const Tape tape = {
      {Read{words_, all_}, kBit}, {Read{less, all_}, kBit}, {Gate::kAnd, kBit, {0, 1}}};
  RunLastThreads(Evaluate{tape, both, all_});
  EXPECT_EQ(both[kFar / kWordBits], 0b1010);
  EXPECT_EQ(both[kSize / kWordBits], 1);
}

}  // namespace
}  // namespace tensift::kernels::cuda
