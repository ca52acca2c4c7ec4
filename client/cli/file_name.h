#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tensift::cli {

// PATH or PATH:MEMBER, as an operand or the output is spelled.
struct FileName {
  // Either part may hold colons, so the files that exist and the extensions decide where PATH ends.
  static FileName Parse(std::string_view text);

  std::string path;
  std::optional<std::string> member;
};

bool Exists(std::string_view path);

}  // namespace tensift::cli
