#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"

namespace tensift {

// A cursor for recursive-descent parsers. It steps over white space by itself, so it always rests
// on a token or at the end. To look ahead, copy it; to go back, assign the copy.
//
//   Scanner scanner(" [1 2]");
//   scanner.Consume("[");      // true
//   scanner.Expected("a name") // expected a name at character 3 of " [1 2]"
class Scanner {
 public:
  // `text` must outlive the scanner.
  explicit Scanner(std::string_view text) : text_(text) { Advance(0); }

  size_t position() const { return position_; }
  std::string_view rest() const { return text_.substr(position_); }
  bool at_end() const { return position_ == text_.size(); }

  // Steps over `bytes` of rest(), and the white space after them.
  void Advance(size_t bytes);

  // Steps over `token` if it is next.
  bool Consume(std::string_view token);
  // The same, but a word does not match the start of a longer name.
  bool ConsumeWord(std::string_view word);

  // The errors below are Reason::kInvalidValue, and give the place and the text.
  absl::Status Expect(std::string_view token);
  absl::Status ExpectEnd() const;
  // `what` is missing at the cursor.
  absl::Status Expected(std::string_view what) const;
  absl::Status ErrorAt(size_t position, std::string_view mistake) const;

 private:
  std::string_view text_;
  size_t position_ = 0;
};

// A letter, a digit or an underscore.
bool IsNameCharacter(char c);

}  // namespace tensift
