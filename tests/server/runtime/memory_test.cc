#include <thread>
#include <vector>

#include "server/runtime/account.h"
#include "server/runtime/budget.h"
#include "server/runtime/pool.h"
#include "tests/refusal.h"

namespace tensift::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class BudgetTest : public testing::Test {
 protected:
  // Each caller is known by the address of its name.
  bool Reserve(const char* caller, int64_t bytes,
               Clock::duration patience = std::chrono::hours(1)) {
    return budget.Reserve(caller, bytes, patience, Noting(caller));
  }

  Budget::Decided Noting(const char* caller) {
    return [this, caller](const absl::Status& status) {
      decisions.push_back(absl::StrCat(caller, " ", status.ok() ? "OK" : Name(ReasonOf(status))));
    };
  }

  Budget budget{10 * kMiB};
  std::vector<std::string> decisions;
};

TEST_F(BudgetTest, GrantsInOrderSoLargeCallersDoNotStarve) {
  EXPECT_TRUE(Reserve("a", 6 * kMiB));
  EXPECT_FALSE(Reserve("large", 9 * kMiB));
  EXPECT_FALSE(Reserve("fits", kMiB));
  EXPECT_THAT(decisions, IsEmpty());
  budget.Release(6 * kMiB);
  EXPECT_THAT(decisions, ElementsAre("large OK", "fits OK"));
  EXPECT_EQ(budget.used(), 10 * kMiB);
}

TEST_F(BudgetTest, LetsSmallCallersPassForAWhile) {
  EXPECT_TRUE(Reserve("a", 8 * kMiB));
  EXPECT_FALSE(Reserve("b", 4 * kMiB));
  EXPECT_TRUE(Reserve("small", kKiB));
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  EXPECT_FALSE(Reserve("late", kKiB));
}

TEST_F(BudgetTest, MovesOnWhenAWaiterLeaves) {
  const char* const leaver = "leaver";
  EXPECT_TRUE(Reserve("a", 8 * kMiB));
  EXPECT_FALSE(Reserve(leaver, 4 * kMiB));
  EXPECT_FALSE(Reserve("impatient", 4 * kMiB, {}));
  EXPECT_FALSE(Reserve("hopeless", 10 * kMiB));
  EXPECT_FALSE(Reserve("next", kMiB));
  budget.Withdraw(leaver, Error(Reason::kCancelled));
  budget.Sweep(9 * kMiB);
  EXPECT_THAT(decisions, ElementsAre("leaver CANCELLED", "impatient OVERLOADED",
                                     "hopeless OVERLOADED", "next OK"));
}

TEST_F(BudgetTest, ResumedCallersGoFirstAndNeverWaitForEachOtherForEver) {
  const auto resume = [&](const char* caller, int64_t bytes, int64_t held) {
    budget.Resume(caller, bytes, held, 0, Clock::time_point::max(), Noting(caller));
  };
  EXPECT_TRUE(Reserve("a", 4 * kMiB));
  EXPECT_TRUE(Reserve("b", 4 * kMiB));
  EXPECT_FALSE(Reserve("fresh", 3 * kMiB));
  resume("a", 3 * kMiB, 4 * kMiB);
  resume("b", 3 * kMiB, 4 * kMiB);
  budget.Sweep(10 * kMiB);
  EXPECT_THAT(decisions, ElementsAre("a OVERLOADED"));
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  EXPECT_TRUE(Reserve("small", kKiB));
  budget.Release(4 * kMiB + kKiB);
  EXPECT_THAT(decisions, ElementsAre("a OVERLOADED", "b OK", "fresh OK"));
}

TEST(PoolTest, RoundsUpByAnEighthAtMost) {
  for (int64_t bytes = kKiB; bytes < 1024 * kGiB; bytes += bytes / 3) {
    EXPECT_GE(Footprint(bytes), bytes);
    EXPECT_LE(Footprint(bytes), bytes + bytes / 8);
  }
}

TEST(PoolTest, KeepsIdleBuffersOnlyInUnreservedMemory) {
  Budget budget(4 * kMiB);
  Pool pool(budget);
  const std::byte* first = pool.Allocate(2 * kMiB).value().data();
  EXPECT_EQ(pool.idle_bytes(), 2 * kMiB);
  EXPECT_EQ(pool.Allocate(2 * kMiB - 100).value().data(), first);

  ASSERT_TRUE(budget.TryReserve(3 * kMiB));
  const Buffer other = pool.Allocate(3 * kMiB).value();
  EXPECT_EQ(pool.idle_bytes(), 0);
}

TEST(AccountTest, KeepsABufferReservedUntilItIsFreed) {
  const auto device = Device::ForCpu({.workers = 1, .memory_limit = 8 * kMiB});
  ASSERT_TRUE(device->budget().TryReserve(2 * kMiB));
  Buffer kept;
  {
    Account account(*device, Heap(), 2 * kMiB);
    kept = account.Allocate(kMiB).value();
    EXPECT_EQ(device->budget().used(), 2 * kMiB);
    EXPECT_THAT(account.Allocate(4 * kMiB), IsOk());
    EXPECT_THAT(account.Allocate(8 * kMiB), IsRefused(Reason::kMemoryLimit, "needs 9 MiB"));
    EXPECT_EQ(account.peak_bytes(), 5 * kMiB);
    EXPECT_THAT(Overhead(*device, Heap()).Allocate(4 * kMiB),
                IsRefused(Reason::kOverloaded, "other requests"));
  }
  EXPECT_EQ(device->budget().used(), kMiB);
  std::jthread([&] { kept = {}; }).join();
  EXPECT_EQ(device->budget().used(), 0);
}

}  // namespace
}  // namespace tensift::runtime
