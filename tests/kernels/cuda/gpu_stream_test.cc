// What only the double can show: the order of work, waits and frees, and the effect of each error.
#include "kernels/cuda/gpu_stream.h"

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/ops/context.h"
#include "tests/kernels/cuda/errands.h"
#include "tests/kernels/cuda/gpu_double.h"
#include "tests/refusal.h"

namespace tensift::kernels::cuda {
namespace {

struct Rig {
  explicit Rig(const Card& card = {}) : driver(card) {}

  GpuDouble driver;
  std::unique_ptr<Gpu> gpu = driver.Open().value();
  std::unique_ptr<Stream> stream = gpu->NewStream().value();
  std::unique_ptr<Stream> other = gpu->NewStream().value();
};

TEST(GpuStream, StreamsTakeTurnsWithAFewPinnedChunks) {
  Rig rig;
  EXPECT_THAT(RoundTrip(*rig.stream, Count(kPastStaging)), IsOk());
  EXPECT_THAT(RoundTrip(*rig.other, Count(kPastStaging)), IsOk());
  EXPECT_EQ(rig.driver.card().pinned_bytes, kChunksInFlight * kChunkBytes);
}

TEST(GpuStream, ABufferDroppedUnderAnotherStreamIsFreedOnceThatIsDone) {
  Rig rig;
  EXPECT_THAT(HandOver(*rig.stream, *rig.other), IsOk());
  EXPECT_EQ(rig.driver.card().used_bytes, 0);
}

TEST(GpuStream, SmallTransfersAndKernelsNeedOneWaitInAll) {
  Rig rig;
  Buffer x = Put(*rig.stream, {1, 2, 3}).value();
  for (int i = 0; i < 101; ++i) x = Reverse(*rig.stream, x).value();
  EXPECT_EQ(rig.driver.card().kernels, 0);
  EXPECT_EQ(Take(*rig.stream, std::move(x)).value(), Numbers({3, 2, 1}));
  EXPECT_EQ(rig.driver.card().waits, 1);
}

TEST(GpuStream, WaitingForOneStreamLeavesTheOthersRunning) {
  Rig rig;
  Buffer reversed = Reverse(*rig.other, Put(*rig.other, {1, 2}).value()).value();
  EXPECT_EQ(RoundTrip(*rig.stream, Count(5)).value(), Count(5));
  EXPECT_EQ(rig.driver.card().kernels, 0);
  EXPECT_EQ(Take(*rig.other, std::move(reversed)).value(), Numbers({2, 1}));
}

TEST(GpuStream, MemoryIsTakenAsNeededAndGivenBackWhenIdle) {
  Rig rig({.memory_bytes = 16 * kMiB});
  EXPECT_EQ(rig.driver.card().held_bytes, 0);
  EXPECT_EQ(rig.driver.card().pinned_bytes, 0);

  Buffer small = rig.stream->device_memory()->Allocate(kKiB).value();
  ASSERT_THAT(rig.stream->Wait(), IsOk());
  small = {};
  EXPECT_EQ(rig.driver.card().held_bytes, kKiB);

  Buffer large = rig.stream->device_memory()->Allocate(12 * kMiB).value();
  ASSERT_THAT(rig.stream->Wait(), IsOk());
  large = {};
  const auto now = std::chrono::steady_clock::now();
  rig.gpu->Trim(16 * kMiB, now - std::chrono::hours(1));
  EXPECT_GE(rig.driver.card().held_bytes, 12 * kMiB);
  rig.gpu->Trim(kMiB, now - std::chrono::hours(1));
  EXPECT_LE(rig.driver.card().held_bytes, kMiB);
  rig.gpu->Trim(kMiB, now + std::chrono::hours(1));
  EXPECT_EQ(rig.driver.card().held_bytes, 0);
}

TEST(GpuStream, ABufferFromBeforeAFetchedNumberIsFreedBehindNoOtherStream) {
  Rig rig;
  const Buffer busy = Put(*rig.other, {1}).value();
  ops::Context context(*rig.stream, Heap(), *rig.stream->device_memory());
  Buffer counts = Put(*rig.stream, Count(1000)).value();
  EXPECT_EQ(context.Read(counts.data<int64_t>(999), 0, ops::Decides::kCourse).value(), 1000);
  counts = {};
  EXPECT_EQ(rig.driver.card().used_bytes, busy.size());
}

TEST(GpuStream, RequestsGetMemoryWhileSomeIsGivenBack) {
  std::function<void()> request;
  Rig rig({.while_trimming = [&] { request(); }});
  ASSERT_THAT(RoundTrip(*rig.stream, Count(3)), IsOk());
  std::future<absl::StatusOr<Numbers>> answer;
  request = [&] {
    answer = std::async(std::launch::async, [&] { return RoundTrip(*rig.other, Count(3)); });
    EXPECT_EQ(answer.wait_for(std::chrono::seconds(60)), std::future_status::ready);
  };
  rig.gpu->Trim(0, std::chrono::steady_clock::now());
  EXPECT_EQ(answer.get().value(), Count(3));
}

TEST(GpuStream, AFullCardRefusesOneAllocationAndSpoilsNothing) {
  Rig rig({.memory_bytes = 4 * kMiB, .foreign_bytes = 3 * kMiB});
  Buffer kept = Put(*rig.stream, {1, 2, 3}).value();
  EXPECT_THAT(rig.stream->device_memory()->Allocate(2 * kMiB),
              IsRefused(Reason::kMemoryLimit, "the GPU cannot supply 2 MiB: out of memory"));
  EXPECT_EQ(Take(*rig.stream, std::move(kept)).value(), Count(3));
  EXPECT_THAT(rig.gpu->health(), IsOk());

  rig.driver.SetForeignBytes(0);
  EXPECT_THAT(rig.stream->device_memory()->Allocate(2 * kMiB), IsOk());
}

TEST(GpuStream, AnAllocationWaitsForFreesThatAreStillQueued) {
  Rig rig({.memory_bytes = 4 * kMiB});
  ASSERT_THAT(rig.stream->device_memory()->Allocate(3 * kMiB), IsOk());
  Buffer second = rig.stream->device_memory()->Allocate(3 * kMiB).value();
  ASSERT_THAT(rig.stream->Wait(), IsOk());

  const Buffer busy = Put(*rig.other, {1}).value();
  second = {};
  EXPECT_THAT(rig.stream->device_memory()->Allocate(3 * kMiB), IsOk());
}

TEST(GpuStream, AFaultingKernelLosesTheDeviceForEveryStream) {
  Rig rig;
  rig.driver.FaultNextKernel();
  const auto lost = IsRefused(Reason::kDeviceFailed, "illegal memory access");
  EXPECT_THAT(HandOver(*rig.stream, *rig.stream), lost);
  EXPECT_THAT(rig.gpu->health(), lost);
  EXPECT_THAT(rig.stream->Wait(), lost);
  EXPECT_THAT(rig.other->device_memory()->Allocate(1), lost);
}

// Whichever call fails, the answer is right or an error, and a device that is kept works on.
TEST(GpuStream, EveryFailingCallIsSurvived) {
  const Numbers large = Count(kPastStaging);
  for (const Reason reason : {Reason::kMemoryLimit, Reason::kDeviceFailed}) {
    int refused = 0;
    int lost = 0;
    for (int64_t call = 0;; ++call) {
      SCOPED_TRACE(call);
      GpuDouble driver({.memory_bytes = 32 * kMiB, .failing_call = call, .failure = reason});
      const absl::Status outcome = [&]() -> absl::Status {
        ASSIGN_OR_RETURN(const std::unique_ptr<Gpu> gpu, driver.Open());
        ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, gpu->NewStream());
        const absl::StatusOr<Numbers> moved = RoundTrip(*stream, large);
        const absl::StatusOr<Numbers> reversed = HandOver(*stream, *stream);
        gpu->Trim(0, std::chrono::steady_clock::now());
        EXPECT_TRUE(!moved.ok() || *moved == large);
        EXPECT_TRUE(!reversed.ok() || *reversed == Numbers({3, 2, 1}));
        if (!gpu->health().ok()) {
          ++lost;
          EXPECT_THAT(gpu->health(), IsRefused(Reason::kDeviceFailed, "injected"));
          return absl::OkStatus();
        }
        EXPECT_TRUE(moved.ok() || reversed.ok());
        EXPECT_EQ(driver.card().used_bytes, 0);
        return moved.ok() ? reversed.status() : moved.status();
      }();
      if (!outcome.ok()) {
        ++refused;
        EXPECT_THAT(outcome, IsRefused(reason, "injected"));
      }
      if (driver.card().calls <= call) {
        EXPECT_EQ(driver.card().handles, 0);
        EXPECT_EQ(driver.card().pinned_bytes, 0);
        break;
      }
    }
    EXPECT_GT(refused, 20);
    EXPECT_GT(lost, 20);
  }
}

Copy Spreading(const Buffer& x, const Buffer& out, int64_t size) {
  return {8, {x.data(), {.axes = {{size, 0}}}}, out.data(), Layout::Contiguous(size)};
}

TEST(GpuStream, WritesThatGoTogetherAreNeverLeftHalfDoneOnACardThatIsKept) {
  int untouched = 0;
  int lost = 0;
  for (int64_t call = 0;; ++call) {
    GpuDouble driver({.failing_call = call, .failure = Reason::kMemoryLimit});
    const absl::Status outcome = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const std::unique_ptr<Gpu> gpu, driver.Open());
      ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, gpu->NewStream());
      ASSIGN_OR_RETURN(const Buffer one, Put(*stream, {1}));
      ASSIGN_OR_RETURN(const Buffer x, Put(*stream, {0, 0}));
      RETURN_IF_ERROR(stream->Wait());
      stream->LaunchTogether({{Spreading(one, x, 1)}, {Spreading(one, x.Part(8, 8), 1)}});
      const bool landed = stream->Wait().ok();
      lost += gpu->health().ok() ? 0 : 1;
      ASSIGN_OR_RETURN(const Numbers seen, Take(*stream, x));
      untouched += landed ? 0 : 1;
      EXPECT_EQ(seen, Numbers(2, landed ? 1 : 0)) << call;
      return absl::OkStatus();
    }();
    if (driver.card().calls <= call) break;
  }
  EXPECT_GT(untouched, 0);
  EXPECT_GT(lost, 0);
}

TEST(GpuStream, WorkThatIsNoLongerWantedIsNotLaunched) {
  Rig rig;
  const Buffer x = Put(*rig.stream, {1, 2}).value();
  rig.stream->set_still_wanted([] { return Error(Reason::kCancelled, "gone"); });
  rig.stream->Launch(Spreading(x, x.Part(8, 8), int64_t{1} << 45), nullptr);
  EXPECT_THAT(rig.stream->Wait(), IsRefused(Reason::kCancelled, "gone"));
  EXPECT_EQ(Take(*rig.stream, x).value(), Numbers({1, 2}));
}

TEST(GpuDouble, ShowsAMissingWait) {
  Rig rig({.plant = Plant::kMissingWait});
  EXPECT_NE(RoundTrip(*rig.stream, Count(3)).value(), Count(3));
}

TEST(GpuDouble, ShowsAnEarlyFree) {
  Rig rig({.plant = Plant::kEarlyFree});
  EXPECT_THAT(HandOver(*rig.stream, *rig.other), IsRefused(Reason::kDeviceFailed, "illegal"));
}

TEST(GpuDouble, ShowsABufferHandedOverWithoutAWait) {
  Rig rig;
  const Buffer x = Put(*rig.stream, {1, 2, 3}).value();
  EXPECT_THAT(Take(*rig.other, x), IsRefused(Reason::kDeviceFailed, "illegal"));
}

TEST(GpuDouble, ShowsAHostPointerInAKernel) {
  Rig rig;
  const auto host = std::make_shared<Numbers>(3);
  const Buffer out = Reverse(*rig.stream, Buffer(host, host->data(), 24)).value();
  EXPECT_THAT(rig.stream->Wait(), IsRefused(Reason::kDeviceFailed, "illegal"));
}

}  // namespace
}  // namespace tensift::kernels::cuda
