#include "server/runtime/workers.h"

#include <atomic>
#include <latch>
#include <list>
#include <string>
#include <vector>

#include "gmock/gmock.h"

namespace tensift::runtime {
namespace {

using enum Workers::GivingWay;
using enum Workers::Lane;

bool Never() { return false; }

TEST(WorkersTest, RunsEachPieceOnceWithSeveralOwners) {
  std::vector<std::vector<int>> runs(6, std::vector<int>(500));
  std::vector<Workers::Owner> owners(runs.size());
  {
    Workers workers({.express = 1, .general = 3, .gives_way = true});
    for (size_t i = 0; i < runs.size(); ++i) {
      owners[i].party = {i % 2, i % 3};
      const auto work = [&, i](int) {
        const auto piece = [&](int64_t at) {
          ++runs[i][at];
          std::this_thread::sleep_for(std::chrono::microseconds(20));
        };
        EXPECT_TRUE(workers.ParallelFor({500, piece, Never, kBySleeping}, owners[i]));
      };
      workers.Submit(kBulk, work, &owners[i]);
    }
  }
  EXPECT_THAT(runs, testing::Each(testing::Each(1)));
}

TEST(WorkersTest, IdleWorkersTakePieces) {
  std::latch all_running(3);
  Workers::Owner owner;
  Workers workers({.express = 1, .general = 2, .gives_way = true});
  EXPECT_TRUE(
      workers.ParallelFor({3, [&](int64_t) { all_running.arrive_and_wait(); }, Never}, owner));
}

TEST(WorkersTest, LeavesOutThePiecesAfterAStop) {
  Workers::Owner owner;
  Workers workers({.express = 1, .general = 0});
  int done = 0;
  EXPECT_FALSE(
      workers.ParallelFor({100, [&](int64_t) { ++done; }, [&] { return done == 5; }}, owner));
  EXPECT_EQ(done, 5);
}

TEST(WorkersTest, ExpressTasksDoNotWaitBehindBulkOnes) {
  std::latch express_ran(1);
  std::atomic<int> bulk_ran = 0;
  {
    Workers workers({.express = 1, .general = 2, .gives_way = true});
    for (int i = 0; i < 4; ++i) {
      workers.Submit(kBulk, [&](int) {
        express_ran.wait();
        ++bulk_ran;
      });
    }
    workers.Submit(kExpress, [&](int) { express_ran.count_down(); });
  }
  EXPECT_EQ(bulk_ran, 4);
}

TEST(WorkersTest, EndlessWorkGivesWayAndNoMoreRunsAtOnceThanThereAreSeats) {
  std::vector<Workers::Owner> owners(5);
  std::latch all_begun(std::ssize(owners));
  std::atomic<bool> stop = false;
  std::atomic<int> running = 0;
  std::atomic<int> pieces = 0;
  Workers workers({.express = 1, .general = 2, .gives_way = true});
  for (uint64_t connection = 0; Workers::Owner& owner : owners) {
    owner.party.connection = ++connection;
    const auto work = [&](int) {
      all_begun.count_down();
      const auto piece = [&](int64_t) {
        EXPECT_LE(++running, 2);
        ++pieces;
        std::this_thread::yield();
        --running;
      };
      const auto stopped = [&] { return stop.load(); };
      EXPECT_FALSE(workers.ParallelFor({INT64_MAX, piece, stopped, kBySleeping}, owner));
    };
    workers.Submit(kBulk, work, &owner);
  }
  all_begun.wait();
  for (const int before = pieces; pieces < before + 1000;) std::this_thread::yield();
  stop = true;
}

// Work that goes on until the test ends, on two seats.
class EndlessTest : public testing::Test {
 protected:
  enum Coming { kNew, kAsQuery, kAsWrite };

  struct Endless {
    Workers::Owner owner;
    std::atomic<int> pieces = 0;
  };

  ~EndlessTest() override { stop = true; }

  // Returns once it has run a piece.
  Endless& Begin(Party party, Workers::GivingWay giving_way = kBySleeping, Coming coming = kNew) {
    Endless& endless = all.emplace_back();
    endless.owner.party = party;
    const auto work = [this, &endless, giving_way](int) {
      const auto piece = [&](int64_t) {
        ++endless.pieces;
        std::this_thread::yield();
      };
      workers.ParallelFor({INT64_MAX, piece, [this] { return stop.load(); }, giving_way},
                          endless.owner);
    };
    if (coming == kNew) {
      workers.Submit(kBulk, work, &endless.owner);
    } else {
      workers.SubmitFirst(kBulk, work, &endless.owner, /*keeps_others_out=*/coming == kAsWrite);
    }
    AwaitProgress(endless);
    return endless;
  }

  static void AwaitProgress(const Endless& endless) {
    for (const int before = endless.pieces; endless.pieces == before;) std::this_thread::yield();
  }

  std::atomic<bool> stop = false;
  std::list<Endless> all;
  Workers workers{{.express = 1, .general = 2, .gives_way = true}};
};

TEST_F(EndlessTest, AllOfOneConnectionsWorkGoesOnAndWhatOthersWaitForPassesItsCap) {
  Begin({1, 1});
  Begin({2, 1});
  Begin({1, 1});
  for (const Coming coming : {kAsQuery, kAsQuery, kAsWrite}) Begin({1, 1}, kBySleeping, coming);
  for (const Endless& endless : all) AwaitProgress(endless);
  EXPECT_THAT(all, testing::Each(testing::Field(&Endless::pieces, testing::Gt(1))));
}

TEST_F(EndlessTest, AConnectionMayBeginAmongManySleepersOfItsCaller) {
  for (uint64_t connection = 1; connection < 40; ++connection) Begin({1, connection});
  EXPECT_GT(Begin({1, 40}).pieces, 0);
}

TEST_F(EndlessTest, WorkThatCannotSleepStillLeavesItsSeat) {
  Begin({1, 1}, kByStanding);
  Begin({1, 1}, kByStanding);
  EXPECT_GT(Begin({1, 2}).pieces, 0);
}

TEST(WorkersTest, WhereWorkCannotGiveWayOneConnectionLeavesASeat) {
  std::latch other_ran(1);
  const Workers::Owner hog{{1, 1}};
  const Workers::Owner other{{1, 2}};
  std::atomic<int> begun = 0;
  Workers workers({.express = 0, .general = 2});
  for (int i = 0; i < 5; ++i) {
    workers.SubmitFirst(
        kBulk,
        [&](int) {
          ++begun;
          other_ran.wait();
        },
        &hog);
  }
  while (begun < 2) std::this_thread::yield();
  workers.Submit(
      kBulk,
      [&](int) {
        EXPECT_EQ(begun, 2);
        other_ran.count_down();
      },
      &other);
}

class RotaTest : public testing::Test {
 protected:
  struct Line {
    bool is_idle() const { return cost == 0; }

    Party party;
    int cost = 0;  // Of each turn, in milliseconds.
  };

  // As letters for the callers and digits for the connections.
  std::string Turns(int count) {
    std::string order;
    while (count-- > 0) {
      const Line& line = *rota.Next([](const Line& each) { return !each.is_idle(); });
      rota.Bill(line.party, std::chrono::milliseconds(line.cost));
      order +=
          {static_cast<char>(line.party.caller), static_cast<char>(line.party.connection), ' '};
    }
    return order;
  }

  Rota<Line> rota;
};

TEST_F(RotaTest, CallersShareEquallyHoweverManyConnectionsTheyHave) {
  for (const Party party : {Party{'a', '1'}, {'a', '2'}, {'a', '3'}, {'b', '1'}})
    rota[party].cost = 1;
  EXPECT_EQ(Turns(8), "a1 b1 a2 b1 a3 b1 a1 b1 ");
}

TEST_F(RotaTest, ItIsTimeThatIsSharedAndNotTurns) {
  rota[{'a', '1'}].cost = 3;
  rota[{'b', '1'}].cost = 1;
  EXPECT_EQ(Turns(8), "a1 b1 b1 b1 a1 b1 b1 b1 ");
}

TEST_F(RotaTest, ANewcomerIsNextAndIsOwedNothingForItsAbsence) {
  rota[{'a', '1'}].cost = 1;
  Turns(100);
  rota[{'a', '2'}].cost = 1;
  EXPECT_EQ(Turns(4), "a2 a1 a2 a1 ");
}

}  // namespace
}  // namespace tensift::runtime
