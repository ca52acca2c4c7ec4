#include "core/base/machine.h"

#include <string_view>

#include "core/base/units.h"
#include "gtest/gtest.h"
#include "tests/scratch_folder.h"

namespace tensift {
namespace {

constexpr std::string_view kVersion2 =
    "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";

// A limit that leaves 256 MiB for tensors.
constexpr std::string_view kSmall = "469762048";

class MachineTest : public testing::Test {
 protected:
  void Write(std::string_view path, std::string_view text) const { root_.Write(path, text); }

  void Enter(std::string_view cgroups, std::string_view mounts) const {
    Write("proc/self/cgroup", cgroups);
    Write("proc/self/mountinfo", mounts);
  }

  void ExpectOneCoreAnd256MiB() const {
    EXPECT_EQ(SpareMemory(root_.path()), 256 * kMiB);
    EXPECT_EQ(AvailableCores(root_.path()), 1);
  }

  void ExpectTheWholeMachine() const {
    EXPECT_EQ(SpareMemory(root_.path()), SpareMemory(root_.path() / "absent"));
    EXPECT_EQ(AvailableCores(root_.path()), AvailableCores(root_.path() / "absent"));
  }

 private:
  ScratchFolder root_;
};

TEST_F(MachineTest, FollowsAContainersCgroup) {
  Enter("0::/", kVersion2);
  Write("sys/fs/cgroup/memory.max", kSmall);
  Write("sys/fs/cgroup/cpu.max", "50000 100000");
  ExpectOneCoreAnd256MiB();
}

TEST_F(MachineTest, TakesACgroupWithNoLimitsAsNone) {
  Enter("0::/", kVersion2);
  Write("sys/fs/cgroup/memory.max", "max");
  Write("sys/fs/cgroup/cpu.max", "max 100000");
  ExpectTheWholeMachine();
}

TEST_F(MachineTest, FollowsAServicesOwnCgroup) {
  Enter("0::/system.slice/a:b.service", kVersion2);
  Write("sys/fs/cgroup/system.slice/a:b.service/memory.high", kSmall);
  Write("sys/fs/cgroup/system.slice/a:b.service/cpu.max", "100000 100000");
  ExpectOneCoreAnd256MiB();
}

TEST_F(MachineTest, TakesTheTightestOfTheAncestors) {
  Enter("0::/job/step/task", kVersion2);
  Write("sys/fs/cgroup/job/memory.max", "939524096");
  Write("sys/fs/cgroup/job/cpu.max", "50000 100000");
  Write("sys/fs/cgroup/job/step/memory.max", kSmall);
  Write("sys/fs/cgroup/job/step/task/memory.max", "939524096");
  Write("sys/fs/cgroup/job/step/task/cpu.max", "800000 100000");
  ExpectOneCoreAnd256MiB();
}

TEST_F(MachineTest, FollowsEachVersion1ControllerInItsOwnTree) {
  Enter("5:cpuset:/other\n4:memory:/job/step\n3:cpu,cpuacct:/slice/task\n0::/",
        "31 30 0:27 / /cgroups/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 30 0:28 / /cgroups/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 30 0:29 / /cgroups/memory rw - cgroup cgroup rw,memory\n"
        "34 30 0:30 / /cgroups/unified rw - cgroup2 cgroup2 rw");
  Write("cgroups/memory/job/step/memory.limit_in_bytes", "9223372036854771712");
  Write("cgroups/cpu,cpuacct/slice/task/cpu.cfs_quota_us", "-1");
  Write("cgroups/cpu,cpuacct/slice/task/cpu.cfs_period_us", "100000");
  ExpectTheWholeMachine();
  Write("cgroups/memory/job/memory.limit_in_bytes", kSmall);
  Write("cgroups/cpu,cpuacct/slice/cpu.cfs_quota_us", "50000");
  Write("cgroups/cpu,cpuacct/slice/cpu.cfs_period_us", "100000");
  ExpectOneCoreAnd256MiB();
}

TEST_F(MachineTest, FollowsAMountOfPartOfTheTree) {
  Enter("4:cpu,memory:/pod/a\\x2db",
        "33 30 0:29 /pod/a\\134x2db /my\\040cgroup ro master:9 - cgroup cgroup rw,cpu,memory");
  Write("my cgroup/memory.limit_in_bytes", "9223372036854771712");
  Write("my cgroup/memory.stat", "cache 4096\nhierarchical_memory_limit 469762048\ntotal_rss 1");
  Write("my cgroup/cpu.cfs_quota_us", "50000");
  Write("my cgroup/cpu.cfs_period_us", "100000");
  ExpectOneCoreAnd256MiB();
}

TEST_F(MachineTest, IgnoresOtherProcessesCgroups) {
  Enter("0::/ours",
        "30 22 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
        "31 22 0:26 /theirs /sys/fs/cgroup/theirs rw - cgroup2 cgroup2 rw");
  Write("sys/fs/cgroup/theirs/memory.max", kSmall);
  Write("sys/fs/cgroup/theirs/cpu.max", "50000 100000");
  ExpectTheWholeMachine();
}

}  // namespace
}  // namespace tensift
