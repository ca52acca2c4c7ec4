#include <thread>

#include "tests/refusal.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

// Selects all of x, which is `size` copies of `value`.
Program SelectAll(int64_t size, int64_t value) {
  return {{{"x", Filled({size}, value)}},
          {{op::Compare{op::Compare::Op::kEqual, Ref{"x"}, Scalar(value)}, "m"},
           {op::MaskedSelect{{"x"}, {"m"}}}}};
}

class EngineTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(HostBytesUsed(*engine), 0); }

  std::unique_ptr<Engine> engine =
      Engine::Create({.workers = 3, .memory_limit = 16 * kMiB}).value();
};

TEST_F(EngineTest, ReportsWhereARequestRanAndWhatItHeld) {
  const Reply reply = Submit(*engine, SelectAll(4 * kPerMiB, 5)).value();
  EXPECT_EQ(reply.outputs.at("result").shape, Shape{4 * kPerMiB});
  EXPECT_EQ(reply.stats.device, "cpu");
  EXPECT_NEAR(reply.stats.peak_bytes, 8 * kMiB, 128 * kKiB);
  EXPECT_EQ(HostBytesUsed(*engine), 4 * kMiB);
}

TEST_F(EngineTest, WritesIntoAnInputThatNothingElseReads) {
  const Program patch{{{"x", Filled({12 * kPerMiB}, 1)}}, {{op::SetItem{{"x"}, {0}, Scalar(2.0)}}}};
  EXPECT_LT(Submit(*engine, patch).value().stats.peak_bytes, 13 * kMiB);
}

TEST_F(EngineTest, RefusesWhatCanNeverFit) {
  EXPECT_THAT(PlanJob(*engine, {{{"x", {DType::kInt8, {17 * kMiB}}}}, {}, {{"x"}}}),
              IsRefused(Reason::kMemoryLimit, "--memory-limit is 16 MiB"));
  const Program outer{
      {{"x", Filled({1 << 16, 1}, 1)}},
      {{op::Full{{1, 1 << 20}, Scalar(true)}, "m"}, {op::MaskedSelect{{"x"}, {"m"}}}}};
  EXPECT_THAT(Submit(*engine, outer), IsRefused(Reason::kMemoryLimit, "needs 512 GiB"));
}

TEST_F(EngineTest, RefusesADeviceThatItLacks) {
  Program program = SelectAll(1, 1);
  program.device = "cuda:0";
  EXPECT_THAT(Submit(*engine, program), IsRefused(Reason::kDeviceUnavailable, "--device cpu"));
  program.device = "gpu";
  EXPECT_THAT(Submit(*engine, program), IsRefused(Reason::kInvalidProgram, "auto, cpu, cuda"));
}

TEST_F(EngineTest, ARequestWaitsForMemoryUntilItIsFreeOrTheCallerLeaves) {
  const Program program = SelectAll(6 * kPerMiB, 1);
  auto holder = PlanJob(*engine, program).value();
  const auto leaver = PlanJob(*engine, program).value();
  const auto stayer = PlanJob(*engine, program).value();
  ASSERT_THAT(AdmitJob(*holder).get(), IsOk());
  auto left = AdmitJob(*leaver);
  auto stayed = AdmitJob(*stayer);

  leaver->Cancel();
  EXPECT_THAT(left.get(), IsRefused(Reason::kCancelled, ""));
  holder = nullptr;
  ASSERT_THAT(stayed.get(), IsOk());
  EXPECT_THAT(RunJob(*stayer, program).get(), IsOk());
}

TEST_F(EngineTest, ACancelledRequestDoesNotWaitForABusyWorker) {
  std::promise<void> done;
  const std::shared_future<void> released = done.get_future();
  for (int worker = 0; worker < 3; ++worker) {
    engine->devices()[0]->workers().Submit(Workers::Lane::kBulk,
                                           [released](int) { released.wait(); });
  }
  const Program program = SelectAll(4 * kPerMiB, 1);
  const auto job = PlanJob(*engine, program).value();
  EXPECT_THAT(AdmitJob(*job).get(), IsOk());
  auto response = RunJob(*job, program);
  job->Cancel();
  EXPECT_THAT(response.get(), IsRefused(Reason::kCancelled, ""));
  done.set_value();
}

TEST_F(EngineTest, EveryReplyIsRightOrCancelledUnderOverload) {
  std::atomic<int> right = 0;
  const auto call = [&](int64_t caller) {
    for (int64_t round = 0; round < 10; ++round) {
      const int64_t size = (caller + round) % 3 == 0 ? 100 : 3 * kPerMiB;
      const Program program = SelectAll(size, caller);
      const auto job = PlanJob(*engine, program).value();
      const bool cancels = round % 4 == 3;
      const std::jthread canceller([&] { cancels ? job->Cancel() : void(); });
      const absl::Status admitted = AdmitJob(*job).get();
      const absl::StatusOr<Response> reply = admitted.ok() ? RunJob(*job, program).get() : admitted;
      if (cancels && ReasonOf(reply.status()) == Reason::kCancelled) continue;
      ASSERT_THAT(reply, IsOk());
      const Tensor& result = reply->reply.outputs.at("result");
      ASSERT_EQ(result.size(), size);
      ASSERT_EQ(std::memcmp(result.buffer.data(), program.inputs.at("x").buffer.data(), size * 8),
                0);
      ++right;
    }
  };
  {
    std::vector<std::jthread> callers(8);
    for (int caller = 0; caller < 8; ++caller) callers[caller] = std::jthread(call, caller);
  }
  EXPECT_GE(right, 8 * 8);
}

}  // namespace
}  // namespace tensift::runtime
