#include "core/base/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/units.h"

namespace tensift {
namespace {

using Path = std::filesystem::path;

bool ListHas(std::string_view commas, std::string_view item) {
  return absl::StrContains(absl::StrCat(",", commas, ","), absl::StrCat(",", item, ","));
}

// The process's cgroup in the version 1 tree that has `controller`, or for an empty `controller` in
// the version 2 tree. Empty if there is no such tree.
Path OwnCgroup(const Path& root, std::string_view controller) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    // ID:CONTROLLERS:PATH
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && ListHas(fields[1], controller)) return fields[2];
  }
  return {};
}

// The kernel writes a space or a backslash in a mount's path as an octal escape.
Path Unescaped(std::string_view text) {
  std::string path;
  return absl::CUnescape(text, &path) ? path : "";
}

// The folders of the process's cgroup and of its visible ancestors, in each tree that may have
// `controller`.
std::vector<Path> CgroupFolders(const Path& root, std::string_view controller) {
  std::vector<Path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // ID PARENT DEVICE TOP MOUNT_POINT ... - TYPE SOURCE OPTIONS
    const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool is_version_1 = type == "cgroup" && ListHas(fields.back(), controller);
    if (!is_version_1 && type != "cgroup2") continue;

    // A mount shows the tree from TOP down, which may leave out the process's cgroup.
    const Path below_top =
        OwnCgroup(root, is_version_1 ? controller : "").lexically_relative(Unescaped(fields[3]));
    if (below_top.empty() || *below_top.begin() == "..") continue;
    folders.push_back(root / Unescaped(fields[4]).relative_path());
    for (const Path& name : below_top) folders.push_back(folders.back() / name);
  }
  return folders;
}

// The number in a cgroup's file, after the word `key` if there is one. Not positive if the file is
// absent or sets no limit.
int64_t ReadLimit(const Path& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string word; file && word != key;) file >> word;
  int64_t number = 0;
  file >> number;
  return number;
}

}  // namespace

int AvailableCores(const Path& root) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  int64_t cores = CPU_COUNT(&cpus);
  for (const Path& cgroup : CgroupFolders(root, "cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
      quota = ReadLimit(cgroup / "cpu.cfs_quota_us");
      period = ReadLimit(cgroup / "cpu.cfs_period_us");
    }
    if (quota > 0 && period > 0) cores = std::min(cores, CeilDiv(quota, period));
  }
  return static_cast<int>(cores);
}

int64_t SpareMemory(const Path& root) {
  int64_t spare = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
  for (const Path& cgroup : CgroupFolders(root, "memory")) {
    // Past memory.high a process is throttled. The last covers ancestors that no mount shows.
    for (const int64_t allowed :
         {ReadLimit(cgroup / "memory.max"), ReadLimit(cgroup / "memory.high"),
          ReadLimit(cgroup / "memory.limit_in_bytes"),
          ReadLimit(cgroup / "memory.stat", "hierarchical_memory_limit")}) {
      // A process peaks at 1.25 times its tensors' memory, plus 128 MiB.
      const int64_t fitting = std::max((allowed - 128 * kMiB) / 5 * 4, allowed / 8);
      if (allowed > 0) spare = std::min(spare, fitting);
    }
  }
  return spare / kMiB * kMiB;
}

int64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  const bool took = setrlimit(RLIMIT_NOFILE, &raised) == 0;
  return static_cast<int64_t>(took ? raised.rlim_cur : limit.rlim_cur);
}

}  // namespace tensift
