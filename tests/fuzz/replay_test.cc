// The fuzz targets without libFuzzer.

#include <map>

#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"

namespace tensift::fuzz {
namespace {

// Seeds that were nearly all refused would leave a fuzzer at the surface.
TEST(Replay, SeedsBreakNoPromiseAndManyAreAccepted) {
  for (const Target& target : kTargets) {
    SCOPED_TRACE(target.name);
    std::map<Outcome, int> outcomes;
    for (const std::string& seed : target.seeds()) {
      const Verdict verdict = target.run(seed);
      ASSERT_TRUE(verdict.ok()) << verdict.status();
      ++outcomes[*verdict];
    }
    EXPECT_GT(outcomes[Outcome::kRefused], 0);
    EXPECT_GT(outcomes[Outcome::kAccepted], outcomes[Outcome::kRefused] / 5);
  }
}

}  // namespace
}  // namespace tensift::fuzz
