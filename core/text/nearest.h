#pragma once

#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace tensift {

// "; the nearest is mean", for the first of `known` that the fewest slips of the keys turn into
// `word`. It is empty if over a third of the word differs, since that is another word.
std::string NearestHint(std::string_view word, absl::Span<const std::string_view> known);

}  // namespace tensift
