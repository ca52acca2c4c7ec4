#include <thread>

#include "server/runtime/account.h"
#include "server/runtime/budget.h"
#include "server/runtime/pool.h"
#include "tests/refusal.h"

namespace tensift::runtime {
namespace {

TEST(PoolTest, RoundsUpByAnEighthAtMost) {
  for (int64_t bytes = kKiB; bytes < 1024 * kGiB; bytes += bytes / 3) {
    EXPECT_GE(Footprint(bytes), bytes);
    EXPECT_LE(Footprint(bytes), bytes + bytes / 8);
  }
}

TEST(PoolTest, KeepsIdleBuffersOnlyInUnreservedMemory) {
  Budget budget("--limit", 4 * kMiB);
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
  Buffer kept;
  {
    Account account(*device, Heap());
    ASSERT_TRUE(account.Reserve(2 * kMiB, /*aside=*/0, Clock::time_point::max(), nullptr));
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
