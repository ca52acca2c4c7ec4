#pragma once

#include <cstdint>
#include <string>

namespace tensift {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// "512 B", "1.5 KiB", "64 MiB".
std::string FormatBytes(int64_t bytes);

}  // namespace tensift
