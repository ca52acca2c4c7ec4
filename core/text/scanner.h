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
  enum class Style {
    // One operand. A mistake is Reason::kInvalidValue, and quotes the text.
    kOperand,
    // Lines, with Python's comments and its backslash before a line's end. A mistake is
    // Reason::kInvalidProgram, and gives the line and the column.
    kLines,
  };

  // `text` must outlive the scanner.
  explicit Scanner(std::string_view text, Style style = Style::kOperand)
      : text_(text), style_(style) {
    Advance(0);
  }

  Style style() const { return style_; }

  size_t position() const { return position_; }
  std::string_view rest() const { return text_.substr(position_); }
  bool at_end() const { return position_ == text_.size(); }
  // Whether a line ended between the last token and the cursor. An operand has no lines.
  bool on_new_line() const { return on_new_line_; }
  // The bytes of white space at the start of the cursor's line.
  size_t indent() const { return indent_; }

  // Steps over `bytes` of rest(), and the white space after them.
  void Advance(size_t bytes);

  // Steps over `token` if it is next.
  bool Consume(std::string_view token);
  // The same, but a word does not match the start of a longer name.
  bool ConsumeWord(std::string_view word);

  absl::Status Expect(std::string_view token);
  absl::Status ExpectEnd() const;
  // `what` is missing at the cursor.
  absl::Status Expected(std::string_view what) const;
  absl::Status ErrorAt(size_t position, std::string_view mistake) const;
  // The same for a mistake that has a reason of its own.
  absl::Status ErrorAt(size_t position, const absl::Status& mistake) const;

 private:
  std::string_view text_;
  Style style_;
  size_t position_ = 0;
  bool on_new_line_ = false;
  size_t indent_ = 0;
};

// A letter, a digit or an underscore.
bool IsNameCharacter(char c);

}  // namespace tensift
