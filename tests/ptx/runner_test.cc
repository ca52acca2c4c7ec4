#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/ptx/card.h"
#include "tests/ptx/planted.h"

namespace tensift::ptx {
namespace {

using testing::HasSubstr;

class Planted : public testing::TestWithParam<int> {
 protected:
  Planted() {
    std::iota(x_.begin(), x_.end(), 1);
    card_.memory.Add(x_.data(), sizeof(int) * x_.size());
    card_.memory.Add(totals_.data(), sizeof(int) * totals_.size());
  }

  // What the next call after the launch says.
  std::string Outcome(Mistake mistake) {
    const UsingCard here(card_);
    EXPECT_EQ(LaunchRunningTotals(mistake, x_.data(), x_.size(), totals_.data()), cudaSuccess);
    cudaStreamSynchronize(nullptr);
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? "" : cudaGetErrorString(error);
  }

  Card card_{.architecture = GetParam()};
  std::vector<int> x_ = std::vector<int>(100);
  std::vector<int> totals_ = x_;
};

INSTANTIATE_TEST_SUITE_P(Architectures, Planted, testing::Values(75, 90));

TEST_P(Planted, WithNoMistakeTheResultIsRight) {
  EXPECT_EQ(Outcome(Mistake::kNone), "");
  std::partial_sum(x_.begin(), x_.end(), x_.begin());
  EXPECT_EQ(totals_, x_);
}

TEST_P(Planted, AMissingBarrier) {
  EXPECT_THAT(Outcome(Mistake::kMissingBarrier), HasSubstr("no __syncthreads lies between"));
}

TEST_P(Planted, AMissingWarpSync) {
  EXPECT_THAT(Outcome(Mistake::kMissingWarpSync), HasSubstr("no __syncwarp lies between"));
}

TEST_P(Planted, AnOverrunByOneElement) {
  EXPECT_THAT(
      Outcome(Mistake::kOverrun),
      testing::MatchesRegex(
          "lane 4's access of 4 bytes is illegal: it lies at byte 400 of .*, which has 400; "
          "ld.global.u32 at planted.cu:[0-9]+, block 0, warp 3, in .*RunningTotals"));
}

TEST_P(Planted, AnOverrunOfSharedMemory) {
  EXPECT_THAT(Outcome(Mistake::kSharedOverrun), HasSubstr("shared byte 512 of 512"));
}

TEST_P(Planted, AMisalignedLoad) {
  EXPECT_THAT(Outcome(Mistake::kMisalignedLoad), HasSubstr("of 16 bytes is misaligned"));
}

TEST_P(Planted, ABarrierThatSomeLanesSkip) {
  EXPECT_THAT(Outcome(Mistake::kBarrierInBranch), HasSubstr("a deadlock"));
}

TEST_P(Planted, MemoryThatIsNotThisCards) {
  card_.memory.Remove(totals_.data());
  EXPECT_THAT(Outcome(Mistake::kNone), testing::ContainsRegex("is illegal.*st.global"));
}

TEST(Runtime, OneCardsStreamAndMemoryAreNoUseToAnother) {
  cudaStream_t stream = nullptr;
  void* memory = nullptr;
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, 0), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&memory, 8), cudaSuccess);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  EXPECT_EQ(cudaMemsetAsync(memory, 0, 8, stream), cudaErrorInvalidResourceHandle);
  EXPECT_EQ(cudaMemsetAsync(memory, 0, 8, nullptr), cudaErrorInvalidValue);
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  EXPECT_EQ(cudaMemsetAsync(memory, 0, 8, stream), cudaSuccess);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
}

absl::StatusOr<std::map<std::string, Code>> ParseBody(std::string_view body) {
  return Parse(absl::StrCat(".entry k(.param .u64 p) { .reg .pred %p<2>; .reg .b32 %r<4>;",
                            ".reg .b64 %rd<4>;", body, "}"));
}

TEST(Parse, UnknownPtxIsAnErrorThatQuotesIt) {
  const auto refusal = [](std::string_view body) {
    return std::string(ParseBody(body).status().message());
  };
  EXPECT_EQ(refusal("add.s32 %r0, %r1, 1; ret;"), "");
  EXPECT_EQ(refusal("sad.s32 %r0, %r1, 1, 2; ret;"), "unknown PTX: sad.s32 _,_,_,_ in k");
  EXPECT_EQ(refusal("add.sat.s32 %r0, %r1, 1; ret;"), "unknown PTX: add.sat.s32 _,_,_ in k");
  EXPECT_EQ(refusal("and.pred %p0, %p1, !%p1; ret;"), "unknown PTX: and.pred _,_,!_ in k");
  EXPECT_EQ(refusal("mov.u32 %r0, %clock; ret;"), "unknown PTX: %clock");
  EXPECT_EQ(refusal("@%p0 bar.sync 0; ret;"), "unknown PTX: @_ bar.sync _");
  EXPECT_EQ(refusal("bra nowhere;"), "unknown PTX: nowhere");
  EXPECT_EQ(refusal("{ .param .b64 p; call.uni (p), absent, (p); } ret;"),
            "unknown PTX: a call of absent");
  EXPECT_THAT(Parse(".const .b8 table[1];").status().message(), HasSubstr("unknown PTX: .const"));
}

// The fault of one block of 64 threads, in which %r0 is the thread's index and %r1 its lane.
std::string FaultOf(std::string_view body) {
  const auto kernels = ParseBody(
      absl::StrCat(".shared .b32 s[1]; mov.u32 %r0, %tid.x; mov.u32 %r1, %laneid;", body, "ret;"));
  void* unused = nullptr;
  void* arguments[] = {static_cast<void*>(&unused)};
  return RunGrid(kernels.value().at("k"), {1, 64, 0, arguments}, {}, nullptr)
      .value_or(Fault{})
      .message;
}

TEST(Faults, AtomicsRaceWithAllButEachOther) {
  const std::string update = "atom.shared.add.u32 %r2, [s], 1;";
  EXPECT_EQ(FaultOf(update + "bar.sync 0; ld.shared.u32 %r2, [s];"), "");
  EXPECT_THAT(FaultOf(update + "ld.shared.u32 %r2, [s];"), HasSubstr("thread's atomic update"));
  EXPECT_THAT(FaultOf("setp.eq.u32 %p0, %r0, 40; @%p0 st.shared.u32 [s], 0;" + update),
              HasSubstr("thread's store"));
}

TEST(Faults, ASyncOfHalfAWarpDoesNotOrderTheOtherHalf) {
  const auto fault = [](std::string_view sync) {
    return FaultOf(absl::StrCat("setp.lt.u32 %p1, %r1, 16;",
                                "setp.eq.u32 %p0, %r0, 20; @%p0 st.shared.u32 [s], 0;", sync,
                                "setp.eq.u32 %p0, %r0, 21; @%p0 ld.shared.u32 %r2, [s];"));
  };
  EXPECT_EQ(fault("bar.warp.sync -1;"), "");
  EXPECT_THAT(fault("@%p1 bar.warp.sync 0xFFFF;"), HasSubstr("no __syncwarp"));
}

TEST(Faults, LanesMustAgreeOnWhoMeets) {
  EXPECT_THAT(FaultOf("setp.eq.u32 %p0, %r1, 0; selp.b32 %r2, 1, -1, %p0;"
                      "vote.sync.ballot.b32 %r3, %p0, %r2;"),
              HasSubstr("differs from another member's"));
}

// Every lane reads eight bytes, 16 apart; the odd lanes also divide, and store to one place.
TEST(Counts, AreOfWarpsAndOfSectors) {
  const auto kernels = ParseBody(R"(
      ld.param.u64 %rd0, [p];
      mov.u32 %r0, %tid.x;
      mul.wide.u32 %rd1, %r0, 16;
      add.s64 %rd1, %rd0, %rd1;
      ld.global.u64 %rd2, [%rd1];
      and.b32 %r1, %r0, 1;
      setp.eq.s32 %p0, %r1, 0;
      @%p0 bra end;
      div.s64 %rd2, %rd2, 3;
      st.global.u64 [%rd0+8], %rd2;
    end:
      ret;)");
  alignas(kSectorBytes) int64_t memory[128] = {};
  GlobalMemory global;
  global.Add(memory, sizeof memory);
  void* pointer = memory;
  void* arguments[] = {static_cast<void*>(&pointer)};
  Counts counts;
  ASSERT_FALSE(RunGrid(kernels.value().at("k"), {1, 64, 0, arguments}, global, &counts));
  EXPECT_EQ(counts.instructions, 2 * 11);
  EXPECT_EQ(counts.divisions, 2);
  EXPECT_EQ(counts.loads.instructions, 2);
  EXPECT_THAT(counts.loads.touches,
              testing::AllOf(testing::SizeIs(32), testing::Each(testing::Pair(testing::_, 1))));
  EXPECT_THAT(counts.stores.touches, testing::ElementsAre(testing::Pair(testing::_, 2)));
}

}  // namespace
}  // namespace tensift::ptx
