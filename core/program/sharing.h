// How a request uses memory that its caller shares with the server. See docs/shared-memory.md.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace tensift {

// The room, and each output in it, starts at a multiple of this.
inline constexpr int64_t kRoomAlignment = 64;

constexpr int64_t AlignedInRoom(int64_t bytes) {
  return (bytes + kRoomAlignment - 1) / kRoomAlignment * kRoomAlignment;
}

// Where some tensors' elements start, in bytes, by the tensors' names.
using OffsetMap = std::map<std::string, int64_t, std::less<>>;

struct Sharing {
  std::string id;  // The server's name for the memory.
  OffsetMap inputs;
  // The *room* is the range that outputs may be written to.
  int64_t room_offset = 0;
  int64_t room_bytes = 0;
};

}  // namespace tensift
