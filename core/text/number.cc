#include "core/text/number.h"

#include <charconv>
#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/base/error.h"

namespace tensift {
namespace {

using Imaginary = std::complex<double>;

// The characters at the start of `text` that could belong to one unsigned number.
std::string_view LeadingWord(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  size_t end = 0;
  for (; end < text.size(); ++end) {
    const char c = text[end];
    const bool exponent_sign =
        (c == '+' || c == '-') && !hex && end > 0 && absl::ascii_tolower(text[end - 1]) == 'e';
    if (!IsNameCharacter(c) && c != '.' && !exponent_sign) break;
  }
  return text.substr(0, end);
}

int BaseOf(std::string_view word) {
  if (word.starts_with("0x")) return 16;
  if (word.starts_with("0o")) return 8;
  return word.starts_with("0b") ? 2 : 10;
}

// `word` without its base prefix and underscores; nothing if an underscore is misplaced.
std::optional<std::string> WithoutUnderscores(std::string_view word, int base) {
  const auto is_digit = base == 16 ? absl::ascii_isxdigit : absl::ascii_isdigit;
  const size_t first = base == 10 ? 0 : 2;
  std::string digits;
  for (size_t i = first; i < word.size(); ++i) {
    if (word[i] != '_') {
      digits += word[i];
      continue;
    }
    const bool follows_digit = i == first ? base != 10 : is_digit(word[i - 1]);
    if (!follows_digit || i + 1 == word.size() || !is_digit(word[i + 1])) return std::nullopt;
  }
  return digits;
}

std::optional<Scalar> SignedInteger(uint64_t magnitude, bool negative) {
  if (negative) {
    if (magnitude > uint64_t{1} << 63) return std::nullopt;
    return static_cast<int64_t>(0 - magnitude);
  }
  if (std::in_range<int64_t>(magnitude)) return static_cast<int64_t>(magnitude);
  return magnitude;
}

// An integer, a float or an imaginary number, with no sign of its own.
absl::StatusOr<Scalar> ParseTerm(Scanner& scanner, bool negative) {
  const size_t start = scanner.position();
  const std::string_view spelled = LeadingWord(scanner.rest());
  if (spelled.empty()) return scanner.Expected("a number");
  scanner.Advance(spelled.size());
  const auto mistake = [&](std::string_view what) {
    return scanner.ErrorAt(start, absl::StrCat(Quoted(spelled), what));
  };

  const std::string word = absl::AsciiStrToLower(spelled);
  const int base = BaseOf(word);
  std::string digits = WithoutUnderscores(word, base).value_or("");
  const char* end = digits.data() + digits.size();
  uint64_t magnitude = 0;
  const auto [stop, failure] = std::from_chars(digits.data(), end, magnitude, base);
  if (!digits.empty() && stop == end) {
    const std::optional<Scalar> integer = SignedInteger(magnitude, negative);
    if (failure != std::errc() || !integer) return mistake(" does not fit a 64-bit integer");
    // Other languages read it as octal.
    if (base == 10 && digits[0] == '0' && magnitude != 0) return mistake(" has a leading zero");
    return *integer;
  }

  const bool imaginary = digits.ends_with('j');
  if (imaginary) digits.pop_back();
  double value = 0;
  if (base != 10 || !absl::SimpleAtod(digits, &value)) return mistake(" is not a number");
  if (imaginary) return negative ? -Imaginary(0, value) : Imaginary(0, value);
  return negative ? -value : value;
}

// Adds to `real` the "+2j" that follows it, if one does. Any other sum is left to the caller.
Scalar WithImaginaryPart(const Scalar& real, Scanner& scanner) {
  Scanner ahead = scanner;
  const bool negative = ahead.Consume("-");
  if (!negative && !ahead.Consume("+")) return real;
  const absl::StatusOr<Scalar> term = ParseTerm(ahead, negative);
  if (!term.ok() || !std::holds_alternative<Imaginary>(*term)) return real;
  scanner = ahead;
  return std::visit([](auto value) { return Imaginary(value); }, real) + std::get<Imaginary>(*term);
}

}  // namespace

absl::StatusOr<Scalar> ParseUnsignedNumber(Scanner& scanner) { return ParseTerm(scanner, false); }

absl::StatusOr<Scalar> ParseNumber(Scanner& scanner) {
  if (scanner.ConsumeWord("True") || scanner.ConsumeWord("true")) return true;
  if (scanner.ConsumeWord("False") || scanner.ConsumeWord("false")) return false;
  const bool negative = !scanner.Consume("+") && scanner.Consume("-");
  ASSIGN_OR_RETURN(const Scalar first, ParseTerm(scanner, negative));
  return std::holds_alternative<Imaginary>(first) ? first : WithImaginaryPart(first, scanner);
}

}  // namespace tensift
