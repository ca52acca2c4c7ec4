#pragma once

#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace tensift {

// "; the nearest is mean", for the first of `known` that the fewest slips of the keys turn into
// `word`. It is empty if the word is long, or with `only_if_close` if over a third of it differs.
std::string NearestHint(std::string_view word, absl::Span<const std::string_view> known,
                        bool only_if_close = false);

}  // namespace tensift
