// What stream.h promises of a stream that works in the background, on the double and on a GPU.
#include <algorithm>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/backend.h"
#include "tests/kernels/cuda/errands.h"
#include "tests/refusal.h"

namespace tensift::kernels::cuda {
namespace {

class StreamTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!stream_) GTEST_SKIP() << "this machine has no such device";
  }

  std::unique_ptr<Stream> stream_ = NewTestStream();
  std::unique_ptr<Stream> other_ = NewTestStream();
};

TEST_F(StreamTest, TransfersOfAnySizeArriveWhole) {
  for (const int64_t size : {int64_t{1}, kChunkBytes / 8, kChunkBytes / 8 + 1, 2 * kPastStaging}) {
    EXPECT_TRUE(RoundTrip(*stream_, Count(size)).value() == Count(size)) << size;
    EXPECT_TRUE(RoundTrip(*other_, Count(size)).value() == Count(size)) << size;
  }
}

TEST_F(StreamTest, TheHostMayReuseWhatItUploadedAtOnce) {
  Numbers numbers = {1, 2, 3};
  Buffer buffer = Put(*stream_, numbers).value();
  std::ranges::fill(numbers, 0);
  EXPECT_EQ(Take(*stream_, std::move(buffer)).value(), Count(3));
}

TEST_F(StreamTest, ABufferOutlastsTheWorkOfAnyStream) {
  EXPECT_EQ(HandOver(*stream_, *other_).value(), Numbers({3, 2, 1}));
  EXPECT_EQ(HandOver(*stream_, *stream_).value(), Numbers({3, 2, 1}));
}

TEST_F(StreamTest, ABufferOutlivesItsStreamWhichDeliversNothingAsItGoes) {
  Buffer buffer = Put(*stream_, {1, 2, 3}).value();
  Numbers abandoned(3);
  stream_->Download(buffer.data(), abandoned.data(), buffer.size());
  stream_.reset();
  EXPECT_EQ(abandoned, Numbers(3));
  EXPECT_EQ(Take(*other_, std::move(buffer)).value(), Count(3));
}

TEST_F(StreamTest, ThreadsShareBuffersAndAnyOfThemDropsTheLast) {
  for (int round = 0; round < 20; ++round) {
    Buffer shared = Put(*stream_, {round, 0}).value();
    ASSERT_THAT(stream_->Wait(), IsOk());
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([round, x = shared]() mutable {
        const std::unique_ptr<Stream> stream = NewTestStream();
        x = Reverse(*stream, x).value();
        EXPECT_EQ(Take(*stream, std::move(x)).value(), Numbers({0, round}));
      });
    }
    shared = {};
  }
}

TEST_F(StreamTest, ARefusedAllocationLeavesNoErrorBehind) {
  EXPECT_THAT(stream_->device_memory()->Allocate(1024 * kGiB),
              IsRefused(Reason::kMemoryLimit, "the GPU cannot supply"));
  EXPECT_EQ(HandOver(*stream_, *stream_).value(), Numbers({3, 2, 1}));
}

}  // namespace
}  // namespace tensift::kernels::cuda
