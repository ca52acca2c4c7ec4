#pragma once

#include <string>
#include <string_view>

namespace tensift {

// The attribute that `name` ends in, such as ".shape", or nothing.
std::string_view TrailingAttribute(std::string_view name);

// For a name after an @ that no resident tensor has: advice that starts with "; ", if part of the
// name was probably meant as an attribute or as arithmetic. Otherwise it is empty.
std::string HintForName(std::string_view name);

}  // namespace tensift
