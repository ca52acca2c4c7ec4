#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tensift::cli {

using Row = std::vector<std::string>;

// In characters, which is right for all but wide scripts.
inline int64_t DisplayWidth(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

// Lines up the columns. Every row has the same number of cells.
inline std::string FormatTable(const std::vector<Row>& rows) {
  std::vector<int64_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], DisplayWidth(row[i]));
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
