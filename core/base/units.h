#pragma once

#include <cstdint>
#include <string>

namespace tensift {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

// "512 B", "1.5 KiB", "64 MiB".
std::string FormatBytes(int64_t bytes);

}  // namespace tensift
