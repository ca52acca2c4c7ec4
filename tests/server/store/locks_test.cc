#include "server/store/locks.h"

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "gmock/gmock.h"

namespace tensift::store {
namespace {

class LocksTest : public testing::Test {
 protected:
  using enum Claim::Purpose;

  // Lower-case letters are names to read, and capitals the same names to write.
  std::unique_ptr<Claim> Request(const std::string& letters, Claim::Purpose purpose = kUpdate,
                                 double work = 1) {
    std::map<Key, Access> names;
    for (const char c : letters) {
      names[{"space", std::string(1, c | 0x20)}] = c < 'a' ? Access::kWrite : Access::kRead;
    }
    auto claim = std::make_unique<Claim>(locks, names);
    const auto note = Note(purpose == kUpdate ? letters : purpose == kLongQuery ? "long" : "short");
    if (claim->Request(purpose, work, note)) note();
    return claim;
  }

  void Exclude(Claim& claim) {
    const auto exclude = [this, &claim] {
      if (claim.Exclude(Note("exclusive"))) Note("exclusive")();
    };
    if (claim.Outlast(exclude)) exclude();
  }

  std::function<void()> Note(const std::string& what) {
    return [this, what] { woken += what + " "; };
  }

  // What has been granted or woken since the last call.
  std::string News() { return std::exchange(woken, ""); }

  Locks locks;
  std::string woken;
};

TEST_F(LocksTest, UpdatesThatOnlyReadShareButDoNotPassAWaitingWriter) {
  auto first = Request("a");
  auto second = Request("ab");
  auto writer = Request("A");
  auto late = Request("ac");
  EXPECT_EQ(News(), "a ab ");
  first = nullptr;
  second = nullptr;
  EXPECT_EQ(News(), "A ");
  writer = nullptr;
  EXPECT_EQ(News(), "ac ");
}

TEST_F(LocksTest, AClaimWaitsForAllItsNames) {
  auto a = Request("A");
  auto b = Request("B");
  auto both = Request("BA");
  a = nullptr;
  EXPECT_EQ(News(), "A B ");
  b = nullptr;
  EXPECT_EQ(News(), "BA ");
}

TEST_F(LocksTest, AShortQueryPassesAWriterThatALongOneHoldsUpButDoesNotStarveIt) {
  auto running = Request("a", kLongQuery);
  auto writer = Request("A");
  Exclude(*writer);
  auto passer = Request("a", kShortQuery);
  auto later_long = Request("a", kLongQuery);
  EXPECT_EQ(News(), "long A short ");

  running = nullptr;
  auto too_late = Request("a", kShortQuery);
  EXPECT_EQ(News(), "");
  passer = nullptr;
  EXPECT_EQ(News(), "exclusive ");
  writer = nullptr;
  EXPECT_EQ(News(), "long short ");
}

TEST_F(LocksTest, ALesserQueryPassesAWriterOnlyWhileAFarLongerOneHoldsItUp) {
  auto running = Request("a", kLongQuery, 1000);
  auto writer = Request("A");
  Exclude(*writer);
  auto lesser = Request("a", kLongQuery, 100);
  EXPECT_EQ(News(), "long A long ");
  auto similar = Request("a", kLongQuery, 200);
  running = nullptr;
  auto too_late = Request("a", kLongQuery, 20);
  EXPECT_EQ(News(), "");
  lesser = nullptr;
  EXPECT_EQ(News(), "exclusive ");
}

TEST_F(LocksTest, ALesserQueryAlsoPassesIfTheLongOneBeganWhileTheWriterWasOnTheDisk) {
  auto writer = Request("A");
  writer->AdmitQueries();
  auto running = Request("a", kLongQuery, 1000);
  Exclude(*writer);
  auto lesser = Request("a", kLongQuery, 100);
  EXPECT_EQ(News(), "A long long ");
}

TEST_F(LocksTest, NoLongQueryPassesAWriterThatHasOutlastedThem) {
  auto brief = Request("a", kShortQuery, 1000);
  auto writer = Request("A", kUpdate, 1000);
  ASSERT_TRUE(writer->Outlast(Note("woken")));
  auto slight = Request("a", kLongQuery, 0);
  EXPECT_EQ(News(), "short A ");
}

TEST_F(LocksTest, AWriterThatIsWaitingForAnotherNameHoldsUpNoQuery) {
  auto running = Request("b", kLongQuery, 1000);
  auto first = Request("B");
  Exclude(*first);
  auto second = Request("Ab");
  auto query = Request("a", kLongQuery, 1000);
  EXPECT_EQ(News(), "long B long ");
}

TEST_F(LocksTest, ALesserQueryPassesAWriterThatIsComputingForLong) {
  auto writer = Request("A", kUpdate, 1000);
  auto lesser = Request("a", kLongQuery, 100);
  Exclude(*writer);
  auto too_late = Request("a", kLongQuery, 100);
  EXPECT_EQ(News(), "A long ");
  lesser = nullptr;
  EXPECT_EQ(News(), "exclusive ");
}

TEST_F(LocksTest, ShortQueriesGoOnUntilTheWriterIsReadyToCommit) {
  auto running = Request("a", kLongQuery);
  auto writer = Request("A");
  ASSERT_FALSE(writer->Outlast(Note("outlasted")));
  running = nullptr;
  auto passer = Request("a", kShortQuery);
  EXPECT_EQ(News(), "long A outlasted short ");
}

TEST_F(LocksTest, WritersThatQueuedTogetherAllGoBeforeTheNextLongQuery) {
  auto first = Request("A");
  auto second = Request("A");
  auto query = Request("a", kLongQuery);
  first = nullptr;
  Exclude(*second);
  EXPECT_EQ(News(), "A A exclusive ");
}

TEST_F(LocksTest, AWriterLetsAnEarlierQueryOfSeveralNamesGoFirst) {
  auto a = Request("A");
  Exclude(*a);
  auto query = Request("ab", kShortQuery);
  auto b = Request("B");
  Exclude(*b);
  EXPECT_EQ(News(), "A exclusive B ");
  a = nullptr;
  query = nullptr;
  EXPECT_EQ(News(), "short exclusive ");
}

TEST_F(LocksTest, NoQueryWaitsForTheDisk) {
  auto writer = Request("A");
  auto next = Request("A");
  Exclude(*writer);
  auto brief = Request("a", kShortQuery);
  auto lengthy = Request("a", kLongQuery);
  EXPECT_EQ(News(), "A exclusive ");
  writer->AdmitQueries();
  Exclude(*writer);
  EXPECT_EQ(News(), "short long ");
  brief = nullptr;
  lengthy = nullptr;
  EXPECT_EQ(News(), "exclusive ");
}

TEST_F(LocksTest, ACancelledClaimLeavesAtOnce) {
  auto running = Request("a", kLongQuery);
  auto writer = Request("A");
  ASSERT_FALSE(writer->Outlast(Note("woken")));
  auto queued = Request("AB");
  auto behind = Request("ab", kLongQuery);
  EXPECT_EQ(News(), "long A ");
  queued->Cancel();
  EXPECT_EQ(News(), "AB ");
  writer->Cancel();
  EXPECT_EQ(News(), "long woken ");
}

TEST_F(LocksTest, ABlockedClaimGivesUpWhenItIsNoLongerWanted) {
  auto holder = Request("A");
  Claim blocked(locks, {{{"space", "a"}, Access::kWrite}});
  auto behind = std::unique_ptr<Claim>();
  const auto refuse = [&] {
    behind = Request("a");
    return absl::CancelledError();
  };
  EXPECT_EQ(blocked.RequestAndWait(refuse), absl::CancelledError());
  holder = nullptr;
  EXPECT_EQ(News(), "A a ");
}

}  // namespace
}  // namespace tensift::store
