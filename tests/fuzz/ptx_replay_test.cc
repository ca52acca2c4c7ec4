// The seeds of the one target that reaches a back end, and ten times as many like them, with the
// PTX runner's cards for GPUs.

#include "gtest/gtest.h"
#include "tests/fuzz/dice.h"
#include "tests/fuzz/targets.h"
#include "tests/ptx/card.h"

namespace tensift::fuzz {
namespace {

TEST(Replay, RequestsGiveOnAGpuWhatTheyGiveOnTheCpu) {
  ptx::Card& card = ptx::CurrentCard();
  card.counts.emplace();
  Seeds seeds = RequestSeeds();
  for (unsigned more = 0; more < 4000; ++more) seeds.push_back(Noise(160, seeds.size()));
  for (const std::string& seed : seeds) {
    const Verdict verdict = TryRequest(seed);
    ASSERT_TRUE(verdict.ok()) << verdict.status();
  }
  EXPECT_GT(card.counts->size(), 1000);
}

}  // namespace
}  // namespace tensift::fuzz
