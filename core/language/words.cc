#include "core/language/words.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/types/span.h"
#include "core/text/number.h"
#include "core/text/scanner.h"

namespace tensift::language {
namespace {

using Habit = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kNoControl = "a text has no conditions or loops; use where(mask, a, b)";
constexpr std::string_view kPlainQuotes = "use plain quotes, and not typographic ones";

constexpr auto kHabitsBeforeValue = std::to_array<Habit>({
    {"not", "use ~ for \"not\""},
    {"!", "use ~ for \"not\""},
    {"if", kNoControl},
    {"for", kNoControl},
    {"while", kNoControl},
    {"import", "a text imports nothing; NumPy's functions are there, with or without np."},
    {"del", "a text cannot delete; there is a call for that"},
    {"return", "leave out \"return\"; the last expression is the result"},
    {"\u201C", kPlainQuotes},
    {"\u2018", kPlainQuotes},
});

// The first that matches counts.
constexpr auto kHabitsAfterValue = std::to_array<Habit>({
    {"and", "use & for \"and\""},
    {"&&", "use & for \"and\""},
    {"or", "use | for \"or\""},
    {"||", "use | for \"or\""},
    {"in", "use isin(a, b) for \"in\""},
    {"if", kNoControl},
    {"for", kNoControl},
    {"==", ""},
    {"=", "use == to compare"},
    {"@", "expected an operator; there is no matrix product"},
});

std::string_view AdviceFor(std::string_view text, absl::Span<const Habit> habits) {
  const std::string_view name = LeadingName(text);
  for (const auto& [habit, advice] : habits) {
    if (name.empty() ? text.starts_with(habit) : name == habit) return advice;
  }
  return "";
}

bool IsResidentCharacter(char c) { return IsNameCharacter(c) || c == '.' || (c & 0x80) != 0; }

bool IsNumber(std::string_view text) {
  Scanner scanner(text);
  return ParseNumber(scanner).ok() && scanner.at_end();
}

}  // namespace

std::string_view LeadingName(std::string_view text) {
  if (text.empty() || absl::ascii_isdigit(text[0])) return {};
  return {text.begin(), std::ranges::find_if_not(text, IsNameCharacter)};
}

std::string_view LeadingResidentName(std::string_view text) {
  size_t end = 0;
  while (end < text.size()) {
    size_t next = end;  // Past a slash or some hyphens, which need more of the name after them.
    if (end > 0) next = text[end] == '/' ? end + 1 : text.find_first_not_of('-', end);
    if (next >= text.size() || !IsResidentCharacter(text[next])) break;
    end = next + 1;
  }
  const std::string_view name = text.substr(0, end);
  // `@a--1` takes away a negative number.
  const size_t hyphens = name.rfind("--");
  if (hyphens == name.npos || !IsNumber(name.substr(hyphens + 2))) return name;
  return name.substr(0, name.find_last_not_of('-', hyphens) + 1);
}

std::string_view AdviceBeforeValue(std::string_view text) {
  return AdviceFor(text, kHabitsBeforeValue);
}

std::string_view AdviceAfterValue(std::string_view text) {
  return AdviceFor(text, kHabitsAfterValue);
}

bool IsVariableName(std::string_view name) {
  constexpr auto kFixed = std::to_array<std::string_view>({"True", "False", "None", "Ellipsis"});
  return !name.empty() && LeadingName(name) == name && AdviceBeforeValue(name).empty() &&
         AdviceAfterValue(name).empty() && std::ranges::count(kFixed, name) == 0;
}

}  // namespace tensift::language
