#include "core/text/scanner.h"

#include "absl/strings/ascii.h"
#include "core/base/error.h"

namespace tensift {

void Scanner::Advance(size_t bytes) {
  position_ += bytes;
  while (!at_end() && absl::ascii_isspace(text_[position_])) ++position_;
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
  return ErrorAt(position_, absl::StrCat("expected ", what));
}

absl::Status Scanner::ErrorAt(size_t position, std::string_view mistake) const {
  if (position == text_.size()) {
    return Error(Reason::kInvalidValue, mistake, " at the end of ", Quoted(text_));
  }
  return Error(Reason::kInvalidValue, mistake, " at character ", position + 1, " of ",
               Quoted(text_));
}

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

}  // namespace tensift
