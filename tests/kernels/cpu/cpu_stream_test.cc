#include "kernels/cpu/cpu_stream.h"

#include <vector>

#include "gtest/gtest.h"

namespace tensift::kernels {
namespace {

class RefusingThreads : public Threads {
 public:
  absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) override {
    ++calls;
    if (count > most_pieces) return absl::CancelledError("not wanted");
    for (int64_t i = 0; i < count; ++i) piece(i);
    return absl::OkStatus();
  }

  int64_t most_pieces = 0;
  int calls = 0;
};

class CpuStreamTest : public testing::Test {
 protected:
  static constexpr int64_t kLarge = int64_t{4} << 20;

  void Fill(uint8_t value, int64_t size) {
    const Source constant{&value, {.axes = {{size, 0}}}};
    stream_->Launch(Copy{1, constant, x_.data(), Layout::Contiguous(size)}, nullptr);
  }

  RefusingThreads threads_;
  std::unique_ptr<Stream> stream_ = NewCpuStream(threads_);
  std::vector<uint8_t> x_ = std::vector<uint8_t>(kLarge);
};

// A long program of small steps must be able to give way, and to be stopped.
TEST_F(CpuStreamTest, SmallWorkIsOnePiece) {
  threads_.most_pieces = 1;
  Fill(7, 1000);
  EXPECT_EQ(stream_->Wait(), absl::OkStatus());
  EXPECT_EQ(x_[999], 7);
  EXPECT_EQ(threads_.calls, 1);
}

TEST_F(CpuStreamTest, ARefusalSkipsLaterWorkUntilWait) {
  threads_.most_pieces = 1;
  Fill(7, kLarge);
  Fill(8, 1);
  EXPECT_EQ(stream_->Wait(), absl::CancelledError("not wanted"));
  EXPECT_EQ(x_[0], 0);
  Fill(9, 1);
  EXPECT_EQ(stream_->Wait(), absl::OkStatus());
  EXPECT_EQ(x_[0], 9);
}

TEST_F(CpuStreamTest, ARefusalEndsAScatterOfManyRounds) {
  const std::vector<int64_t> offsets(1000);
  const uint8_t value = 7;
  const Picks picks{{}, offsets.data(), std::ssize(offsets), Layout::Contiguous(kLarge)};
  stream_->Launch(Scatter{1, {&value, {.axes = {{picks.size(), 0}}}}, picks, x_.data()}, nullptr);
  EXPECT_EQ(stream_->Wait(), absl::CancelledError("not wanted"));
  EXPECT_EQ(threads_.calls, 1);
}

}  // namespace
}  // namespace tensift::kernels
