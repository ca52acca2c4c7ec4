#include "core/text/scanner.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/base/error.h"
#include "core/base/utf8.h"
#include "core/text/place.h"

namespace tensift {

void Scanner::Advance(size_t bytes) {
  position_ += bytes;
  on_new_line_ = false;
  size_t line_start = 0;
  for (const bool has_lines = style_ == Style::kLines; !at_end();) {
    const std::string_view next = rest();
    if (has_lines && (next[0] == '\n' || next[0] == '\r')) {
      on_new_line_ = true;
      line_start = ++position_;
    } else if (absl::ascii_isspace(next[0])) {
      ++position_;
    } else if (has_lines && next[0] == '#') {
      position_ += std::min(next.find_first_of("\r\n"), next.size());
    } else if (has_lines && (next.starts_with("\\\n") || next.starts_with("\\\r\n"))) {
      position_ += next.find('\n') + 1;
    } else {
      break;
    }
  }
  if (on_new_line_) indent_ = position_ - line_start;
}

bool Scanner::Consume(std::string_view token) {
  if (!rest().starts_with(token)) return false;
  Advance(token.size());
  return true;
}

bool Scanner::ConsumeWord(std::string_view word) {
  if (rest().size() > word.size() && IsNameCharacter(rest()[word.size()])) return false;
  return Consume(word);
}

absl::Status Scanner::Expect(std::string_view token) {
  return Consume(token) ? absl::OkStatus() : Expected(Quoted(token));
}

absl::Status Scanner::ExpectEnd() const {
  return at_end() ? absl::OkStatus() : Expected("nothing more");
}

absl::Status Scanner::Expected(std::string_view what) const {
  if (style_ == Style::kOperand) return ErrorAt(position_, absl::StrCat("expected ", what));
  const std::string_view found =
      WholeCharacters(rest().substr(0, rest().find_first_of(" \r\n")), 16);
  return ErrorAt(position_, absl::StrCat("expected ", what, ", not ",
                                         at_end() ? "the end of the text" : Quoted(found)));
}

absl::Status Scanner::ErrorAt(size_t position, std::string_view mistake) const {
  return ErrorAt(position, Error(Reason::kInvalidProgram, mistake));
}

absl::Status Scanner::ErrorAt(size_t position, const absl::Status& mistake) const {
  const Reason own = ReasonOf(mistake);
  const std::string_view what = mistake.message();
  if (style_ == Style::kLines) {
    return Error(own, FormatPlace(PlacesIn(text_)[position]), ": ", what);
  }
  // After advice or a list, a comma sets the place apart.
  const bool is_long = what.find("; ") != what.npos;
  return Error(own == Reason::kInvalidProgram ? Reason::kInvalidValue : own, what,
               is_long ? ", at " : " at ",
               position == text_.size() ? "the end" : absl::StrCat("character ", position + 1),
               " of ", Quoted(text_));
}

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

}  // namespace tensift
