// How much of the machine this process may use, which in a container is what its cgroup allows.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tensift {

// `cgroup` is the folder with the cgroup's files, of version 1 or 2, as a container sees it.
int AvailableCores(const std::filesystem::path& cgroup = "/sys/fs/cgroup");

// Half the machine's memory, or less if a process that holds that much could pass the cgroup's
// limit.
int64_t SpareMemory(const std::filesystem::path& cgroup = "/sys/fs/cgroup");

}  // namespace tensift
