#include "tensor/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "tensor/shape.h"
#include "tensor/units.h"

namespace tensift {
namespace {

// The next number in a cgroup file. Not positive if the file is absent or sets no limit.
int64_t Next(std::istream&& file) {
  int64_t number = 0;
  file >> number;
  return number;
}

}  // namespace

int AvailableCores(const std::filesystem::path& cgroup) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    quota = Next(std::ifstream(cgroup / "cpu/cpu.cfs_quota_us"));
    period = Next(std::ifstream(cgroup / "cpu/cpu.cfs_period_us"));
  }
  const int64_t count = CPU_COUNT(&cpus);
  return static_cast<int>(quota > 0 && period > 0 ? std::min(count, CeilDiv(quota, period))
                                                  : count);
}

int64_t SpareMemory(const std::filesystem::path& cgroup) {
  const int64_t half = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
  const int64_t allowed = std::max(Next(std::ifstream(cgroup / "memory.max")),
                                   Next(std::ifstream(cgroup / "memory/memory.limit_in_bytes")));
  // A process peaks at 1.25 times its tensors' memory, plus 128 MiB.
  const int64_t fitting = std::max((allowed - 128 * kMiB) / 5 * 4, allowed / 8);
  return (allowed > 0 ? std::min(half, fitting) : half) / kMiB * kMiB;
}

}  // namespace tensift
