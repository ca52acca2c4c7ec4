#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"

namespace tensift::cli {

using Row = std::vector<std::string>;

// In characters, which is right for all but wide scripts.
inline int64_t DisplayWidth(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

// Escapes the characters past ASCII that command a terminal or turn the text around, which another
// caller may have put in a name.
inline std::string Inert(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const auto is_among = [rest = text.substr(i)](std::string_view first, std::string_view last) {
      return first <= rest && rest.substr(0, last.size()) <= last;
    };
    if (is_among("\xC2\x80", "\xC2\x9F") || is_among("\xE2\x80\xAA", "\xE2\x80\xAE") ||
        is_among("\xE2\x81\xA6", "\xE2\x81\xA9")) {
      return absl::CHexEscape(text);
    }
  }
  return std::string(text);
}

// Lines up the columns. Every row has the same number of cells.
inline std::string FormatTable(std::vector<Row> rows) {
  std::vector<int64_t> widths(rows.front().size());
  for (Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Inert(row[i]);
      widths[i] = std::max(widths[i], DisplayWidth(row[i]));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      text.append(row[i]).append(widths[i] - DisplayWidth(row[i]) + 2, ' ');
    }
    text.append(row.back()).append("\n");
  }
  return text;
}

}  // namespace tensift::cli
