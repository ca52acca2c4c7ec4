// What a server is doing, and where its memory is. proto/tensift/v1/service.proto explains each
// field.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensift {

enum class Wait { kNothing, kUpload, kMemory, kWorker, kTensor, kDisk, kDownload, kChange };

// As RequestInfo spells it.
constexpr std::string_view Name(Wait wait) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "upload", "memory", "worker", "tensor", "disk", "download", "change"});
  return kNames[static_cast<int>(wait)];
}

struct RequestInfo {
  std::string id;
  std::string caller;
  std::string peer;
  std::string name_space;
  std::string operation;
  std::vector<std::string> tensors;
  std::chrono::milliseconds age{};
  int64_t memory_bytes = 0;
  std::string waits_for;  // Empty while it runs.
  std::string request_id;
  bool committed = false;
};

struct NamespaceInfo {
  std::string name;
  int64_t tensors = 0;
  int64_t kept_values = 0;
  int64_t used_bytes = 0;
  int64_t limit_bytes = 0;  // Zero if it has none of its own.
};

}  // namespace tensift
