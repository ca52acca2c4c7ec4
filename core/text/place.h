#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensift {

// Where something stands in a text. Both count from 1, and a column is one character.
struct TextPlace {
  bool is_known() const { return line > 0; }

  int line = 0;
  int column = 0;
};

// The place of each byte of some UTF-8, and then that of its end.
std::vector<TextPlace> PlacesIn(std::string_view text);

// "line 2, column 7"
std::string FormatPlace(TextPlace place);

}  // namespace tensift
