// The seeds of the one target that reaches a back end, with the PTX runner's cards for GPUs.

#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"
#include "tests/ptx/card.h"

namespace tensift::fuzz {
namespace {

TEST(Replay, RequestsGiveOnAGpuWhatTheyGiveOnTheCpu) {
  ptx::Card& card = ptx::CurrentCard();
  card.counts.emplace();
  for (const std::string& seed : RequestSeeds()) {
    const Verdict verdict = TryRequest(seed);
    ASSERT_TRUE(verdict.ok()) << verdict.status();
  }
  EXPECT_GT(card.counts->size(), 100);
}

}  // namespace
}  // namespace tensift::fuzz
