// Where the words of a text end.
#pragma once

#include <string_view>

namespace tensift::language {

// The name at the start of `text`, or nothing. Any character outside ASCII ends it.
std::string_view LeadingName(std::string_view text);

// The same for a resident tensor's, which runs over letters of any script, digits, underscores and
// dots, and over a slash or hyphens that one of those follows, except in the likes of `@a--1`.
std::string_view LeadingResidentName(std::string_view text);

// What to tell someone who writes `text` out of habit where a value should start, or where one has
// ended. Empty if there is nothing particular to say.
std::string_view AdviceBeforeValue(std::string_view text);
std::string_view AdviceAfterValue(std::string_view text);

// Whether a text can use it as a variable.
bool IsVariableName(std::string_view name);

}  // namespace tensift::language
