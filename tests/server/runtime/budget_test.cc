#include "server/runtime/budget.h"

#include <map>
#include <string>
#include <utility>

#include "core/base/units.h"
#include "tests/refusal.h"

namespace tensift::runtime {
namespace {

// A request's name starts with a letter for its caller and a digit for its connection.
class BudgetTest : public testing::Test {
 protected:
  void TearDown() override {
    for (auto& [name, stake] : stakes) stake.Withdraw();
  }

  Budget::Stake& StakeOf(const std::string& name) {
    const Party party{static_cast<uint64_t>(name[0]), static_cast<uint64_t>(name[1])};
    const auto evict = [this, name](const absl::Status&) { news += name + " evicted; "; };
    return stakes.try_emplace(name, budget, party, evict).first->second;
  }

  Budget::Decided Noting(const std::string& name) {
    return [this, name](const absl::Status& status) {
      absl::StrAppend(&news, name, status.ok() ? "" : " ",
                      status.ok() ? "" : Name(ReasonOf(status)), "; ");
    };
  }

  void Ask(const std::string& name, double mib, Clock::duration patience = std::chrono::hours(1)) {
    if (StakeOf(name).Reserve(mib * kMiB, Clock::now() + patience, Noting(name)))
      news += name + "; ";
  }
  void End(const std::string& name) { StakeOf(name).Release(StakeOf(name).held()); }
  void SweepLater() { budget.Sweep(budget.limit(), Clock::now() + std::chrono::seconds(3)); }

  // What has been decided since the last call.
  std::string News() { return std::exchange(news, ""); }

  Budget budget{"--limit", 100 * kMiB};
  std::string news;
  std::map<std::string, Budget::Stake> stakes;
};

TEST_F(BudgetTest, WhatFitsPassesAsLongAsItCannotDelayTheFirstInLine) {
  Ask("a1 slow", 30);
  Ask("a1 large", 80);
  Ask("b1", 15);
  Ask("c1", 15);
  Ask("d1", 4);
  EXPECT_EQ(News(), "a1 slow; b1; d1; ");
  End("a1 slow");
  EXPECT_EQ(News(), "a1 large; ");
  End("b1");
  EXPECT_EQ(News(), "c1; ");
}

TEST_F(BudgetTest, SmallRequestsPassOneThatNeedsEverythingUntilOnlyTheyAreInItsWay) {
  Ask("a1 slow", 30);
  Ask("a1 all", 100);
  Ask("b1 early", 0.1);
  End("a1 slow");
  Ask("b1 late", 0.1);
  End("b1 early");
  EXPECT_EQ(News(), "a1 slow; b1 early; a1 all; ");
}

TEST_F(BudgetTest, ASmallRequestThatLingersKeepsNoOtherFromPassing) {
  Ask("a1 slow", 30);
  Ask("a1 all", 100);
  Ask("a2 lingers", 0.1);
  End("a1 slow");
  Ask("b1", 0.1);
  EXPECT_EQ(News(), "a1 slow; a2 lingers; ");
  budget.Sweep(budget.limit());
  budget.Sweep(budget.limit());
  EXPECT_EQ(News(), "b1; ");
}

TEST_F(BudgetTest, CallersTakeTurnsAndThenTheirConnections) {
  Ask("z1", 100);
  for (const char* name : {"a1 x", "a1 y", "a1 z", "a2 x", "b1 x", "b1 y"}) Ask(name, 60);
  for (const char* name : {"z1", "a1 x", "b1 x", "a2 x", "b1 y", "a1 y"}) End(name);
  EXPECT_EQ(News(), "z1; a1 x; b1 x; a2 x; b1 y; a1 y; a1 z; ");
}

TEST_F(BudgetTest, OneRequestMayTakeEverythingButManyLeaveALittle) {
  Ask("a1 all", 100);
  End("a1 all");
  for (int i = 0; i < 100; ++i) Ask(absl::StrCat("a1 ", i), 1);
  EXPECT_EQ(budget.used(), 98 * kMiB);
  News();
  Ask("a2", 0.1);
  Ask("b1", 1);
  EXPECT_EQ(News(), "a2; b1; ");
}

TEST_F(BudgetTest, AtAStandstillThePartyWithTooMuchLosesItsNewestRequest) {
  for (const char* name : {"a1 old", "a2 middle", "a1 new"}) Ask(name, 30);
  Ask("b1", 30);
  News();
  budget.Sweep(budget.limit());
  EXPECT_EQ(News(), "");
  SweepLater();
  End("a1 new");
  EXPECT_EQ(News(), "a1 new evicted; b1; ");
}

TEST_F(BudgetTest, WhatIsFreedForOneCallerDoesNotGoBackToTheOneThatHasMost) {
  for (int i = 0; i < 12; ++i) Ask(absl::StrCat("a1 ", i), 10);
  Ask("b1", 35);
  News();
  for (const char* name : {"a1 0", "a1 1", "a1 2", "a1 3"}) End(name);
  EXPECT_EQ(News(), "a1 9; b1; ");
}

TEST_F(BudgetTest, NoMoreIsEvictedWhileTheFirstVictimIsLeaving) {
  for (const char* name : {"a1 old", "a1 middle", "a1 new"}) Ask(name, 30);
  Ask("b1", 20);
  News();
  for (int sweep = 0; sweep < 10; ++sweep) SweepLater();
  EXPECT_EQ(News(), "a1 new evicted; ");
}

TEST_F(BudgetTest, ItsCallersSmallRequestsCostALargeOneNoTurn) {
  Ask("z1", 60);
  for (const char* name : {"b1", "a1 large", "c1"}) Ask(name, 60);
  Ask("a1 small", 0.1);
  End("z1");
  End("b1");
  EXPECT_EQ(News(), "z1; a1 small; b1; a1 large; ");
}

TEST_F(BudgetTest, NobodyLosesItsOnlyRequestOrToOneThatWouldThenHaveMore) {
  Ask("a1", 90);
  Ask("b1", 20);
  SweepLater();
  End("a1");
  Ask("b1 more", 20);
  Ask("c1", 70);
  SweepLater();
  EXPECT_EQ(News(), "a1; b1; b1 more; ");
}

TEST_F(BudgetTest, MovesOnWhenAWaiterLeaves) {
  Ask("a1", 80);
  Ask("b1 leaver", 90);
  Ask("c1 impatient", 90, {});
  Ask("d1 hopeless", 100);
  Ask("e1 next", 15);
  StakeOf("b1 leaver").Withdraw();
  budget.Sweep(95 * kMiB);
  EXPECT_EQ(News(),
            "a1; c1 impatient OVERLOADED; b1 leaver CANCELLED; d1 hopeless OVERLOADED; e1 next; ");
  Ask("b1 leaver", 90);
  EXPECT_EQ(News(), "b1 leaver CANCELLED; ");
}

TEST_F(BudgetTest, ResumedCallersGoFirstAndNeverWaitForEachOtherForEver) {
  Ask("a1", 40);
  Ask("b1", 40);
  Ask("c1", 30);
  for (const char* name : {"a1", "b1"}) {
    StakeOf(name).Resume(30 * kMiB, /*spare=*/0, Clock::time_point::max(), Noting(name));
  }
  budget.Sweep(budget.limit());
  Ask("d1 small", 0.1);
  EXPECT_EQ(News(), "a1; b1; a1 OVERLOADED; d1 small; ");
  End("d1 small");
  End("a1");
  EXPECT_EQ(News(), "b1; c1; ");
}

TEST_F(BudgetTest, WhatHasBeenDisownedCountsAgainstNobody) {
  for (const char* name : {"a1 stored", "a1 also stored", "a1 new"}) Ask(name, 30);
  StakeOf("a1 stored").Disown();
  StakeOf("a1 also stored").Disown();
  Ask("b1", 30);
  News();
  SweepLater();
  EXPECT_EQ(News(), "");
  End("a1 stored");
  EXPECT_EQ(News(), "b1; ");
}

}  // namespace
}  // namespace tensift::runtime
