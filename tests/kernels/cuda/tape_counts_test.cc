// What tapes cost, as the PTX runner counts it. The workloads are rows of docs/gpu-kernels.md.
#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/cuda/launch.h"
#include "kernels/gpu.h"
#include "tests/kernels/cuda/workloads.h"
#include "tests/ptx/card.h"

namespace tensift::kernels {
namespace {

constexpr int64_t kSize = 1 << 17;
constexpr int64_t kFloatSectors = kSize * sizeof(float) / ptx::kSectorBytes;

double Instructions(const ptx::Counts& counts) { return 32.0 * counts.instructions / kSize; }

// Each sector counts once for each instruction that touches it.
int64_t Sectors(const ptx::Traffic& traffic) {
  int64_t total = 0;
  for (const auto& [sector, times] : traffic.touches) total += times;
  return total;
}

class CountsOfTapes : public testing::Test {
 protected:
  // Of the workload's kernel, which must be its only one.
  ptx::Counts CountsFor(const std::string& name) {
    const Workload& workload = workloads_.all.at(
        std::ranges::find(workloads_.all, name, &Workload::name) - workloads_.all.begin());
    EXPECT_EQ(workload.kernels.size(), 1);
    ptx::CurrentCard().counts.emplace();
    EXPECT_EQ(cuda::LaunchKernel(workload.kernels.at(0), {}, nullptr), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
    return std::exchange(ptx::CurrentCard().counts, std::nullopt)->at(0);
  }

 private:
  const std::vector<std::unique_ptr<Gpu>> gpus_ = OpenGpus().value();
  const std::unique_ptr<Stream> stream_ = gpus_.front()->NewStream().value();
  const Workloads workloads_ = MakeWorkloads(*stream_, kSize).value();
};

TEST_F(CountsOfTapes, AComparisonIsCheapAndTouchesEachSectorOnce) {
  const ptx::Counts counts = CountsFor("x > 0");
  EXPECT_LE(Instructions(counts), 40);
  EXPECT_EQ(Sectors(counts.loads), kFloatSectors);
  EXPECT_EQ(Sectors(counts.stores), kFloatSectors / 32);
}

TEST_F(CountsOfTapes, ASumIsCheapAndTouchesEachSectorOnce) {
  const ptx::Counts counts = CountsFor("x + y");
  EXPECT_LE(Instructions(counts), 40);
  EXPECT_EQ(Sectors(counts.loads), 2 * kFloatSectors);
  EXPECT_EQ(Sectors(counts.stores), kFloatSectors);
}

TEST_F(CountsOfTapes, PlainMasksCombineAWordAtATime) {
  EXPECT_LE(Instructions(CountsFor("m & m")), 2);
}

}  // namespace
}  // namespace tensift::kernels
