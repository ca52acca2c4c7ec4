// PTX text as words, and the declarations that several kinds of statement share.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/tensor/shape.h"

namespace tensift::ptx {

[[noreturn]] inline void Unknown(std::string_view what) {
  throw std::invalid_argument(std::string(what));
}

// Words, such as `ld.param.u32`, `%r1` and `-4`, and single marks of punctuation.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { Next(); }

  std::string_view peek() const { return next_; }

  std::string_view Next() {
    while ((rest_ = absl::StripLeadingAsciiWhitespace(rest_)).starts_with("//")) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    }
    const size_t word = std::ranges::find_if_not(rest_, IsInWord) - rest_.begin();
    const std::string_view token = rest_.substr(0, std::max<size_t>(word, 1));
    rest_.remove_prefix(token.size());
    if (token.empty() && std::exchange(ended_, true)) Unknown("the text ends early");
    return std::exchange(next_, token);
  }

  bool Take(std::string_view token) { return next_ == token && !Next().empty(); }

  void Expect(std::string_view token) {
    if (!Take(token)) Unknown(absl::StrCat(next_, ", where ", token, " was expected"));
  }

  int Number() {
    int number = 0;
    if (!absl::SimpleAtoi(next_, &number)) Unknown(next_);
    Next();
    return number;
  }

  // Returns the token before that one.
  std::string_view SkipPast(std::string_view token) {
    std::string_view last;
    while (!Take(token)) last = Next();
    return last;
  }

  // Up to a semicolon or a closing brace that no braces surround.
  void SkipStatement() {
    for (int depth = 0;;) {
      const std::string_view token = Next();
      depth += (token == "{") - (token == "}");
      if (depth == 0 && (token == ";" || token == "}")) return;
    }
  }

  static bool IsInWord(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '%' || c == '$' || c == '-';
  }

 private:
  std::string_view rest_;
  std::string_view next_;
  bool ended_ = false;
};

// A parameter or an array.
struct Variable {
  // Reads `[.align N] .TYPE NAME[[COUNT]]`.
  explicit Variable(Tokens& tokens) {
    if (tokens.Take(".align")) alignment = tokens.Number();
    const std::string_view type = tokens.Next();
    if (type.size() < 3 || !absl::SimpleAtoi(type.substr(2), &bytes)) Unknown(type);
    bytes /= 8;
    alignment = std::max(alignment, bytes);
    name = tokens.Next();
    if (!tokens.Take("[")) return;
    bytes *= tokens.peek() == "]" ? 0 : tokens.Number();
    tokens.Expect("]");
  }

  // Returns its offset in a space that has `used` bytes so far.
  int PlaceIn(int& used) const {
    used = CeilDiv(used, alignment) * alignment + bytes;
    return used - bytes;
  }

  std::string name;
  int alignment = 1;
  int bytes = 0;
};

}  // namespace tensift::ptx
