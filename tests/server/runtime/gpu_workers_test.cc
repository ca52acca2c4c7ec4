// The runtime's GPU workers, on the real stream code and the double of its driver.
#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cuda/gpu_stream.h"
#include "server/runtime/engine.h"
#include "tests/kernels/cuda/gpu_double.h"
#include "tests/refusal.h"
#include "tests/scratch_folder.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<int64_t>;

Tensor Vector(const Numbers& numbers) {
  return Tensor::FromBytes(DType::kInt64, {std::ssize(numbers)}, std::as_bytes(std::span(numbers)))
      .value();
}

Numbers ResultOf(const Reply& reply) {
  const absl::Span<int64_t> elements = reply.outputs.at("result").elements<int64_t>();
  return {elements.begin(), elements.end()};
}

const Step kMaskOfPositives{op::Compare{op::Compare::Op::kGreater, Ref{"x"}, Scalar(int64_t{0})},
                            "m"};
const Step kLoadT{op::Load{"t"}, "x"};

Program SelectPositives(const Numbers& x) {
  return {{{"x", Vector(x)}}, {kMaskOfPositives, {op::MaskedSelect{{"x"}, {"m"}}}}};
}

Program PutT(const Numbers& x) { return {{{"x", Vector(x)}}, {{op::Store{"t", {"x"}}}}}; }

Program PositivesOfT() {
  return {{}, {kLoadT, kMaskOfPositives, {op::MaskedSelect{{"x"}, {"m"}}}}};
}

// t[t > 0] += 1
Program RaisePositivesOfT() {
  return {{},
          {kLoadT,
           kMaskOfPositives,
           {op::MaskedSelect{{"x"}, {"m"}}, "old"},
           {op::Arithmetic{op::Arithmetic::Op::kAdd, Ref{"old"}, Scalar(int64_t{1})}, "new"},
           {op::MaskedAssign{{"x"}, {"m"}, Ref{"new"}}, "y"},
           {op::Store{"t", {"y"}}}}};
}

// Much work, and next to nothing to send. A running sum holds 8 bytes for each of `size`.
Program CountOnes(int64_t size) {
  return {{},
          {{op::Full{{size}, Scalar(int64_t{1})}, "x"},
           {op::Routine{"cumsum", {{"", Operand(Ref{"x"})}}}, "sums"},
           {op::CountNonzero{{"sums"}}}}};
}

class GpuWorkers : public testing::Test {
 protected:
  // Each of `cards_` follows `others`.
  void Start(EngineOptions options = {}, std::vector<std::unique_ptr<kernels::Gpu>> others = {}) {
    for (GpuDouble& card : cards_) others.push_back(card.Open().value());
    options.gpus = std::move(others);
    options.warn = [this](std::string_view line) { logged_.set_value(std::string(line)); };
    engine_ = Engine::Create(std::move(options)).value();
  }

  absl::StatusOr<Reply> RunOn(std::string device, Program program) {
    program.device = std::move(device);
    return Submit(*engine_, program);
  }

  std::string PlaceOf(std::string device, Program program) {
    return RunOn(std::move(device), std::move(program)).value().stats.device;
  }

  DeviceInfo GpuInfo(int ordinal) const { return engine_->Info().devices.at(1 + ordinal); }

  GpuDouble cards_[2] = {GpuDouble(), GpuDouble()};
  std::promise<std::string> logged_;  // The one line that a test may log.
  std::unique_ptr<Engine> engine_;
};

TEST_F(GpuWorkers, ARequestRunsWhereItSaysAndLeavesNothingBehind) {
  Start();
  const Reply reply = RunOn("cuda:1", SelectPositives({1, -2, 3})).value();
  EXPECT_THAT(ResultOf(reply), ElementsAre(1, 3));
  EXPECT_EQ(reply.stats.device, "cuda:1");
  EXPECT_EQ(cards_[0].card().kernels, 0);
  EXPECT_GT(cards_[1].card().kernels, 0);
  EXPECT_EQ(cards_[1].card().used_bytes, 0);
  EXPECT_EQ(GpuInfo(1).memory_used_bytes, 0);

  EXPECT_EQ(PlaceOf("cuda", SelectPositives({1})), "cuda:0");
  EXPECT_EQ(PlaceOf("cpu", CountOnes(1 << 19)), "cpu");
}

TEST_F(GpuWorkers, AKeptValueStaysOnItsCardAndCanBeReadFromAnywhere) {
  Start();
  const Numbers ones(10'000, 1);
  ASSERT_THAT(RunOn("cuda:1", PutT(ones)), IsOk());
  Program raise = RaisePositivesOfT();
  raise.outputs = {{.name = "old", .keep = Keep::kAlways}};
  const std::string id = RunOn("auto", raise).value().kept.at("old").id;
  EXPECT_EQ(GpuInfo(1).store_used_bytes, 2 * StoredBytes(80'000));

  const Program recall{.steps = {{op::Recall{id}}}};
  EXPECT_EQ(PlaceOf("auto", recall), "cuda:1");
  for (const char* device : {"cuda:0", "cuda:1", "cpu"}) {
    EXPECT_EQ(ResultOf(RunOn(device, recall).value()), ones) << device;
  }
  engine_->leases().Release("default", id);
  EXPECT_EQ(GpuInfo(1).store_used_bytes, StoredBytes(80'000));
}

TEST_F(GpuWorkers, AutoWeighsWorkAgainstTransfers) {
  Start({.workers = 2});
  EXPECT_EQ(PlaceOf("auto", CountOnes(100)), "cpu");
  EXPECT_EQ(PlaceOf("auto", CountOnes(1 << 19)), "cuda:0");
  const Program only_moves{{{"x", Vector(Numbers(1 << 19))}}, {{op::Cast{{"x"}, DType::kFloat64}}}};
  EXPECT_EQ(PlaceOf("auto", only_moves), "cpu");
}

TEST_F(GpuWorkers, AServerThatPrefersGpusGivesThemSmallRequestsToo) {
  Start({.prefer_gpu = true});
  EXPECT_EQ(PlaceOf("auto", SelectPositives({1})), "cuda:0");
}

TEST_F(GpuWorkers, OutputsHaveArrivedWhenTheyAreCheckedBeforeAWriteInPlace) {
  Start({.prefer_gpu = true});
  ASSERT_THAT(RunOn("cuda:0", PutT({1, -2, 3})), IsOk());
  const Program patch{.steps = {kLoadT,
                                {op::Full{{2}, Scalar(int64_t{123456789})}},
                                {op::SetItem{{"x"}, {0}, Scalar(false)}, "y"},
                                {op::Store{"t", {"y"}}}},
                      .outputs = {{"result"}}};
  Numbers checked;
  const auto check = [&](const TensorMap& outputs) {
    checked = ResultOf({outputs});
    return absl::OkStatus();
  };
  EXPECT_THAT(Submit(*engine_, patch, check), IsOk());
  EXPECT_THAT(checked, ElementsAre(123456789, 123456789));
}

TEST_F(GpuWorkers, AutoStoresOnTheCpuWhatNoGpuHasRoomToKeep) {
  Start({.prefer_gpu = true, .gpu_memory_limit = kMiB});
  EXPECT_EQ(PlaceOf("auto", PutT(Numbers(100'000))), "cpu");
}

TEST_F(GpuWorkers, AnAbsentDeviceIsAnErrorAndNeverTheCpu) {
  Start();
  EXPECT_THAT(RunOn("cuda:2", SelectPositives({1})),
              IsRefused(Reason::kDeviceUnavailable, "the last GPU is cuda:1"));
  engine_ = Engine::Create({.gpus = Error(Reason::kDeviceUnavailable, "no driver")}).value();
  EXPECT_THAT(RunOn("cuda", SelectPositives({1})),
              IsRefused(Reason::kDeviceUnavailable, "no driver"));
}

TEST_F(GpuWorkers, ACardThatCannotBeUsedKeepsItsNumber) {
  std::vector<std::unique_ptr<kernels::Gpu>> unusable;
  unusable.push_back(kernels::cuda::UnusableGpu(Error(Reason::kDeviceUnavailable, "too old")));
  Start({}, std::move(unusable));
  EXPECT_EQ(GpuInfo(0).fault, "too old");
  EXPECT_THAT(RunOn("cuda:0", CountOnes(1)), IsRefused(Reason::kDeviceUnavailable, "too old"));
  EXPECT_EQ(PlaceOf("cuda", CountOnes(1)), "cuda:1");
}

TEST_F(GpuWorkers, TheLimitRefusesBeforeTheCardIsAskedAndAutoGoesElsewhere) {
  Start({.prefer_gpu = true, .gpu_memory_limit = kMiB});
  EXPECT_THAT(RunOn("cuda:0", CountOnes(1 << 18)),
              IsRefused(Reason::kMemoryLimit, "--gpu-memory-limit is 1 MiB"));
  EXPECT_EQ(cards_[0].card().held_bytes, 0);
  EXPECT_EQ(PlaceOf("auto", CountOnes(1 << 18)), "cpu");
}

TEST_F(GpuWorkers, AFullCardFailsThatRequestAlone) {
  Start();
  ASSERT_THAT(RunOn("cuda:0", PutT({1, -2, 3})), IsOk());
  const int64_t resident_bytes = GpuInfo(0).memory_used_bytes;
  cards_[0].SetForeignBytes(kGiB - kMiB);
  EXPECT_THAT(RunOn("cuda:0", CountOnes(1 << 18)),
              IsRefused(Reason::kMemoryLimit, "the GPU cannot supply 2 MiB"));
  EXPECT_EQ(GpuInfo(0).fault, "");
  EXPECT_EQ(GpuInfo(0).memory_used_bytes, resident_bytes);
  EXPECT_THAT(ResultOf(RunOn("cuda:0", PositivesOfT()).value()), ElementsAre(1, 3));
}

TEST_F(GpuWorkers, APoisonedDeviceLeavesTheScheduler) {
  Start({.prefer_gpu = true});
  ASSERT_THAT(RunOn("cuda:0", PutT({1})), IsOk());
  cards_[0].FaultNextKernel();
  EXPECT_THAT(RunOn("cuda:0", SelectPositives({1})), IsRefused(Reason::kDeviceFailed, "illegal"));

  EXPECT_THAT(RunOn("cuda:0", CountOnes(1)), IsRefused(Reason::kDeviceUnavailable, "illegal"));
  EXPECT_EQ(PlaceOf("auto", CountOnes(1)), "cuda:1");
  EXPECT_THAT(GpuInfo(0).fault, HasSubstr("illegal"));
  EXPECT_EQ(GpuInfo(1).fault, "");
  std::future<std::string> line = logged_.get_future();
  ASSERT_EQ(line.wait_for(std::chrono::seconds(60)), std::future_status::ready);
  EXPECT_THAT(line.get(), testing::AllOf(HasSubstr("cuda:0"), HasSubstr("illegal")));

  // Its tensors are lost, but their names can be used again.
  EXPECT_THAT(RunOn("auto", PositivesOfT()), IsRefused(Reason::kDeviceFailed, "cuda:0"));
  ASSERT_THAT(RunOn("auto", PutT({7})), IsOk());
  EXPECT_THAT(ResultOf(RunOn("auto", PositivesOfT()).value()), ElementsAre(7));
}

TEST_F(GpuWorkers, AWriteThatFailsAfterItsCommitIsInDoubtAndARestartHasIt) {
  const ScratchFolder folder;
  Start({.prefer_gpu = true, .data_dir = {folder.path()}});
  ASSERT_THAT(engine_->Load(), IsOk());
  ASSERT_THAT(RunOn("cuda:0", PutT({1, -2, 3})), IsOk());
  const auto fault = [&](const TensorMap&) {
    cards_[0].FaultNextKernel();
    return absl::OkStatus();
  };
  EXPECT_THAT(Submit(*engine_, RaisePositivesOfT(), fault),
              IsRefused(Reason::kOutcomeUnknown, "illegal"));
  EXPECT_THAT(Submit(*engine_, PositivesOfT()),
              IsRefused(Reason::kDeviceFailed, "restart the server"));

  engine_ = nullptr;
  engine_ = Engine::Create({.data_dir = {folder.path()}}).value();
  ASSERT_THAT(engine_->Load(), IsOk());
  EXPECT_THAT(ResultOf(Submit(*engine_, PositivesOfT()).value()), ElementsAre(2, 4));
  engine_ = nullptr;
}

TEST_F(GpuWorkers, AResidentDrawsRequestsToItsGpuAndOtherDevicesCanReadIt) {
  Start();
  EXPECT_EQ(RunOn("cuda:1", PutT({1, -2, 3})).value().residents.at(0).device, "cuda:1");
  EXPECT_EQ(PlaceOf("auto", RaisePositivesOfT()), "cuda:1");
  for (const char* device : {"cuda:1", "cuda:0", "cpu"}) {
    EXPECT_THAT(ResultOf(RunOn(device, PositivesOfT()).value()), ElementsAre(2, 4)) << device;
  }
  EXPECT_EQ(cards_[1].card().used_bytes, 24);
  ASSERT_THAT(RunOn("cpu", PutT({1})), IsOk());
  EXPECT_EQ(cards_[1].card().used_bytes, 0);
}

TEST_F(GpuWorkers, WritersAndReadersOnEveryDeviceLoseNoUpdate) {
  constexpr int kRounds = 25;
  Start();
  ASSERT_THAT(RunOn("cuda:0", PutT({1, 0, 1})), IsOk());
  std::vector<std::jthread> callers;
  for (const char* device : {"cuda:0", "cuda:0", "cuda:1", "cpu"}) {
    callers.emplace_back([=, this] {
      for (int round = 0; round < kRounds; ++round) {
        EXPECT_THAT(RunOn(device, RaisePositivesOfT()), IsOk());
        const Numbers seen = ResultOf(RunOn(device, PositivesOfT()).value());
        EXPECT_EQ(seen.at(0), seen.at(1));
      }
    });
  }
  callers.clear();
  EXPECT_THAT(ResultOf(RunOn("auto", PositivesOfT()).value()),
              ElementsAre(1 + 4 * kRounds, 1 + 4 * kRounds));
}

}  // namespace
}  // namespace tensift::runtime
