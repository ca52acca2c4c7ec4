#pragma once

#include <algorithm>
#include <string_view>

namespace tensift {

// The start of some UTF-8, cut between characters to at most `max_bytes`.
constexpr std::string_view WholeCharacters(std::string_view text, size_t max_bytes) {
  size_t end = std::min(text.size(), max_bytes);
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end);
}

}  // namespace tensift
