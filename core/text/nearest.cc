#include "core/text/nearest.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace tensift {
namespace {

constexpr size_t kLongestWord = 32;

// The characters to add, drop, change or swap with the next, whatever their case.
size_t SlipsBetween(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  // slips[i][j] is for the first i characters of a and the first j of b.
  std::array<std::array<size_t, kLongestWord + 1>, kLongestWord + 1> slips;
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = slips[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least =
          std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + !same(i, j)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        least = std::min(least, slips[i - 2][j - 2] + 1);
      }
    }
  }
  return slips[a.size()][b.size()];
}

}  // namespace

std::string NearestHint(std::string_view word, absl::Span<const std::string_view> known) {
  if (word.size() > kLongestWord) return "";
  std::string_view nearest;
  size_t fewest = 1 + word.size() / 3;
  for (const std::string_view other : known) {
    const size_t slips = other.size() > kLongestWord ? fewest : SlipsBetween(word, other);
    if (slips >= fewest) continue;
    fewest = slips;
    nearest = other;
  }
  return nearest.empty() ? "" : absl::StrCat("; the nearest is ", nearest);
}

}  // namespace tensift
