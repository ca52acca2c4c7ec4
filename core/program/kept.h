// A value that stays on a server for one caller. proto/tensift/v1/resident.proto states the rules.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "core/base/units.h"

namespace tensift {

// Numbered as tensift.v1.Keep is.
enum class Keep { kNever, kAlways, kIfCheaper, kIfRoom, kIfSmall };

// Whether a request is refused if it cannot keep the output.
constexpr bool IsNeeded(Keep keep) { return keep == Keep::kAlways || keep == Keep::kIfCheaper; }

// An output up to this size is sent back instead of kept. Few that may be dropped are ever used.
constexpr int64_t MaxSentBackBytes(Keep keep) { return IsNeeded(keep) ? 64 * kKiB : 4 * kKiB; }

// The largest value that Keep::kIfSmall keeps.
inline constexpr int64_t kMaxSmallKeptBytes = 8 * kMiB;

struct Kept {
  std::string id;  // Empty if the value was dropped.
  std::chrono::milliseconds lease{};
};

// By the name of the output.
using KeptMap = std::map<std::string, Kept, std::less<>>;

}  // namespace tensift
