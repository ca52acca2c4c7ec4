// What a server and a caller on its host must agree on to share memory.
#pragma once

#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/units.h"
#include "core/files/descriptor.h"
#include "core/tensor/buffer.h"

namespace tensift {

// The most that one caller may share. Only the pages that it uses take memory.
inline constexpr int64_t kMaxSharedBytes = 64 * kGiB;
inline constexpr int64_t kPageBytes = 4 * kKiB;
inline constexpr int64_t kHugePageBytes = 2 * kMiB;

// The socket that takes the memory, for a server at `address`. There is none unless that is
// unix:PATH, with a path that leaves room for a suffix.
std::optional<sockaddr_un> SharingSocketOf(std::string_view address);

// False if this process's limits would make a large, sparse file dangerous to map.
bool MayShareMemory();

// One byte with one descriptor, over a Unix socket. Neither waits.
bool SendFile(const Descriptor& socket, const Descriptor& file);
std::optional<Descriptor> ReceiveFile(const Descriptor& socket);

// Maps the file where huge pages can back it. A core dump and a forked child leave it out.
std::optional<Buffer> MapShared(int file, int64_t bytes);

}  // namespace tensift
