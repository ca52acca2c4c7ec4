#include "tensor/machine.h"

#include <fstream>

#include "gtest/gtest.h"
#include "tensor/units.h"

namespace tensift {
namespace {

std::filesystem::path Cgroup(const char* name, const char* memory_max, const char* cpu_max) {
  const std::filesystem::path folder = std::filesystem::path(testing::TempDir()) / name;
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "memory.max") << memory_max << '\n';
  std::ofstream(folder / "cpu.max") << cpu_max << '\n';
  return folder;
}

TEST(MachineTest, FollowsTheCgroup) {
  const auto cgroup = Cgroup("tensift_small_cgroup", "469762048", "50000 100000");
  EXPECT_EQ(SpareMemory(cgroup), 256 * kMiB);
  EXPECT_EQ(AvailableCores(cgroup), 1);
}

TEST(MachineTest, TakesACgroupWithNoLimitsAsNone) {
  const auto cgroup = Cgroup("tensift_open_cgroup", "max", "max 100000");
  EXPECT_EQ(SpareMemory(cgroup), SpareMemory(cgroup / "absent"));
  EXPECT_EQ(AvailableCores(cgroup), AvailableCores(cgroup / "absent"));
}

}  // namespace
}  // namespace tensift
