#include "core/text/place.h"

#include "absl/strings/str_cat.h"

namespace tensift {

std::vector<TextPlace> PlacesIn(std::string_view text) {
  std::vector<TextPlace> places;
  places.reserve(text.size() + 1);
  TextPlace next{1, 1};
  for (; !text.empty(); text.remove_prefix(1)) {
    places.push_back(next);
    const char byte = text.front();
    if (byte == '\n' || (byte == '\r' && !text.starts_with("\r\n"))) {
      next = {next.line + 1, 1};
    } else if ((byte & 0xC0) != 0x80) {
      ++next.column;
    }
  }
  places.push_back(next);
  return places;
}

std::string FormatPlace(TextPlace place) {
  return absl::StrCat("line ", place.line, ", column ", place.column);
}

}  // namespace tensift
