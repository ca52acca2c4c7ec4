// What a server says about itself. proto/tensift/v1/service.proto explains each field.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "core/base/units.h"

namespace tensift {

// A stock gRPC client takes no larger message.
inline constexpr int64_t kMaxMessageBytes = 4 * kMiB;
inline constexpr int64_t kChunkBytes = kMiB;

// What a resident tensor of `bytes` counts as. A small one also pays for its name and its records,
// which for any other are about a hundredth of its size or less.
constexpr int64_t StoredBytes(int64_t bytes) {
  return bytes < 256 * kKiB ? bytes + 3 * kKiB : bytes;
}

struct DeviceInfo {
  std::string name;
  std::string description;
  int workers = 0;
  int64_t memory_limit_bytes = 0;
  int64_t memory_used_bytes = 0;
  int64_t store_limit_bytes = 0;
  int64_t store_used_bytes = 0;
  std::string fault;
};

// What one request may hold.
struct Limits {
  int64_t max_message_bytes = kMaxMessageBytes;
  int64_t max_steps = 2048;
  int64_t max_operands = 2048;
  int64_t max_name_bytes = 256;
  int64_t max_list_elements = 1 << 19;
};

struct ServerInfo {
  std::string version;
  std::string simd_target;
  std::vector<DeviceInfo> devices;
  Limits limits;
  std::string data_dir;
  std::string data_dir_fault;
  int64_t damaged_tensors = 0;
  int64_t namespace_limit_bytes = 0;
  std::chrono::milliseconds max_compute_time{};
};

}  // namespace tensift
