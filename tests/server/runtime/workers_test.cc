#include "server/runtime/workers.h"

#include <atomic>
#include <latch>

#include "gmock/gmock.h"

namespace tensift::runtime {
namespace {

TEST(WorkersTest, RunsEachPieceOnceWithSeveralOwners) {
  std::vector<std::vector<int>> runs(6, std::vector<int>(500));
  {
    Workers workers(1, 3);
    for (std::vector<int>& own : runs) {
      workers.Submit(Workers::Lane::kBulk, [&](int) {
        EXPECT_TRUE(workers.ParallelFor(500, [&](int64_t i) { ++own[i]; }, [] { return false; }));
      });
    }
  }
  EXPECT_THAT(runs, testing::Each(testing::Each(1)));
}

TEST(WorkersTest, IdleWorkersTakePieces) {
  std::latch all_running(3);
  Workers workers(1, 2);
  EXPECT_TRUE(workers.ParallelFor(
      3, [&](int64_t) { all_running.arrive_and_wait(); }, [] { return false; }));
}

TEST(WorkersTest, LeavesOutThePiecesAfterAStop) {
  Workers workers(1, 0);
  int done = 0;
  EXPECT_FALSE(workers.ParallelFor(100, [&](int64_t) { ++done; }, [&] { return done == 5; }));
  EXPECT_EQ(done, 5);
}

TEST(WorkersTest, ExpressTasksDoNotWaitBehindBulkOnes) {
  std::latch express_ran(1);
  std::atomic<int> bulk_ran = 0;
  {
    Workers workers(1, 2);
    for (int i = 0; i < 4; ++i) {
      workers.Submit(Workers::Lane::kBulk, [&](int) {
        express_ran.wait();
        ++bulk_ran;
      });
    }
    workers.Submit(Workers::Lane::kExpress, [&](int) { express_ran.count_down(); });
  }
  EXPECT_EQ(bulk_ran, 4);
}

}  // namespace
}  // namespace tensift::runtime
