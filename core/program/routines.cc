#include "core/program/routines.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"

namespace tensift {
namespace {

constexpr std::string_view kRoutineTable =
#include "routines.inc"
    ;

constexpr auto kOtherRoutineNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"amax", "max"},
    {"amin", "min"},
    {"around", "round"},
    {"concat", "concatenate"},
    {"permute_dims", "transpose"},
});

}  // namespace

RoutineRow RoutineRow::Read(std::string_view line) {
  const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(line, " -> ");
  const std::vector<std::string_view> words = absl::StrSplit(sides.first, ' ');
  RoutineRow row{.name = words[0], .most_parts = sides.second.empty() ? 1 : sides.second[0] - '0'};
  bool is_positional = true;
  for (std::string_view word : absl::MakeConstSpan(words).subspan(1)) {
    is_positional &= word != "*";
    if (word == "*") continue;
    Parameter& parameter = row.parameters.emplace_back();
    parameter.must_be_none = absl::ConsumePrefix(&word, "(") && absl::ConsumeSuffix(&word, ")");
    parameter.is_required = !absl::ConsumeSuffix(&word, "=") && !parameter.must_be_none;
    parameter.takes_sequence = absl::ConsumeSuffix(&word, "[]");
    parameter.is_positional = is_positional;
    parameter.name = word;
  }
  return row;
}

absl::StatusOr<const Parameter*> RoutineRow::Find(std::string_view keyword, size_t position) const {
  if (keyword.empty()) {
    const size_t most = std::ranges::count_if(parameters, &Parameter::is_positional);
    if (position < most) return &parameters[position];
    return Error(Reason::kInvalidProgram, name, " takes at most ", most,
                 most == 1 ? " argument" : " arguments", " without a keyword");
  }
  const auto found = std::ranges::find(parameters, keyword, &Parameter::name);
  if (found != parameters.end()) return &*found;
  std::vector<std::string_view> known;
  for (const Parameter& parameter : parameters) {
    if (!parameter.must_be_none) known.push_back(parameter.name);
  }
  return Error(Reason::kInvalidProgram, name, " has no parameter ", Quoted(keyword), "; it has ",
               absl::StrJoin(known, ", "));
}

absl::StatusOr<std::vector<int>> RoutineRow::Match(
    absl::Span<const std::string_view> keywords) const {
  const auto refusal = [](const auto&... why) { return Error(Reason::kInvalidProgram, why...); };
  std::vector<int> positions(parameters.size(), -1);
  for (int i = 0; i < std::ssize(keywords); ++i) {
    if (i > 0 && !keywords[i - 1].empty() && keywords[i].empty()) {
      return refusal("an argument of ", name, " without a keyword follows one that has one");
    }
    ASSIGN_OR_RETURN(const Parameter* parameter, Find(keywords[i], i));
    if (std::exchange(positions[parameter - parameters.data()], i) >= 0) {
      return refusal(name, " is given ", parameter->name, " twice");
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].is_required && positions[i] < 0) {
      return refusal(name, " needs ", parameters[i].name);
    }
  }
  return positions;
}

absl::StatusOr<std::vector<const Given*>> RoutineRow::Bind(const op::Routine& call) const {
  std::vector<std::string_view> keywords;
  keywords.reserve(call.arguments.size());
  for (const RoutineArgument& argument : call.arguments) keywords.push_back(argument.keyword);
  ASSIGN_OR_RETURN(const std::vector<int> positions, Match(keywords));
  std::vector<const Given*> bound(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (positions[i] < 0) continue;
    const Parameter& parameter = parameters[i];
    bound[i] = &call.arguments[positions[i]].given;
    const bool is_none = std::holds_alternative<None>(*bound[i]);
    if (parameter.must_be_none && !is_none) {
      return Error(Reason::kInvalidProgram, name, " takes only None as ", parameter.name);
    }
    if (parameter.is_required && is_none) {
      return Error(Reason::kInvalidProgram, name, " needs ", parameter.name);
    }
    if (!parameter.takes_sequence && std::holds_alternative<Sequence>(*bound[i])) {
      return Error(Reason::kWrongDtype, name, " takes no sequence as ", parameter.name);
    }
  }
  return bound;
}

absl::Span<const RoutineRow> AllRoutines() {
  static const auto* const rows = [] {
    auto* all = new std::vector<RoutineRow>;
    for (const std::string_view line : absl::StrSplit(kRoutineTable, '\n', absl::SkipEmpty())) {
      if (!line.starts_with('#')) all->push_back(RoutineRow::Read(line));
    }
    return all;
  }();
  return *rows;
}

const RoutineRow* FindRoutine(std::string_view name) {
  for (const auto& [other, own] : kOtherRoutineNames) {
    if (other == name) name = own;
  }
  const auto* found = std::ranges::find(AllRoutines(), name, &RoutineRow::name);
  return found == AllRoutines().end() ? nullptr : found;
}

}  // namespace tensift
