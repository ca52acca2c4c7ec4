// The JSON object that describes a safetensors file:
//
//   {"__metadata__": {"key": "text"}, "x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/shape.h"

namespace tensift {

using Metadata = std::map<std::string, std::string, std::less<>>;

// No tensor can have this name.
inline constexpr std::string_view kMetadataKey = "__metadata__";

struct SafetensorsHeader {
  struct Entry {
    std::string name;
    std::string dtype;
    Shape shape;
    // Bytes from the end of the header. 0 <= begin <= end.
    int64_t begin = 0;
    int64_t end = 0;
  };

  Metadata metadata;
  std::vector<Entry> entries;
};

absl::StatusOr<SafetensorsHeader> ParseSafetensorsHeader(std::string_view text);

// Refuses text that is not UTF-8, and a tensor called kMetadataKey.
absl::StatusOr<std::string> FormatSafetensorsHeader(const SafetensorsHeader& header);

}  // namespace tensift
