// How much of the machine this process may use. Its cgroup and each ancestor of that, of version 1
// or 2, may set a limit, and the tightest holds.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tensift {

// `root` is the folder that holds proc/ and the cgroups' mount points.
int AvailableCores(const std::filesystem::path& root = "/");

// Half the machine's memory, or less if a process that holds that much could pass a cgroup's limit.
int64_t SpareMemory(const std::filesystem::path& root = "/");

// Raises the soft limit on open file descriptors, often 1,024, to the hard one. Returns the limit.
int64_t RaiseDescriptorLimit();

}  // namespace tensift
