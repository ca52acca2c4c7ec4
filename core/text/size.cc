#include "core/text/size.h"

#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace tensift {

std::optional<int64_t> ParseBytes(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  std::string_view number = absl::StripSuffix(lower, "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  // One past npos is zero.
  const size_t power = number.empty() ? 0 : std::string_view("kmgt").find(number.back()) + 1;
  if (power > 0) number.remove_suffix(1);

  double bytes = 0;
  if ((binary && power == 0) || !absl::SimpleAtod(number, &bytes)) return std::nullopt;
  bytes *= std::pow(binary ? 1024 : 1000, power);
  if (bytes >= 0 && bytes < 0x1p62) return std::llround(bytes);
  return std::nullopt;
}

}  // namespace tensift
