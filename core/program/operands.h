// The places in an operation where a value stands.
#pragma once

#include <optional>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/program/operations.h"

namespace tensift {

// Calls visit(field, place) for each Ref, ShapeRef and Operand within `member`, in order. The
// member is an Operation or any part of one, and may be const.
template <class Member, class Visit>
void ForEachOperand(Member& member, Visit& visit, std::string_view field = {}) {
  using T = std::remove_const_t<Member>;
  if constexpr (std::is_same_v<T, Ref> || std::is_same_v<T, ShapeRef> ||
                std::is_same_v<T, Operand>) {
    visit(field, member);
  } else if constexpr (std::is_same_v<T, ComputedSlice<Ref>>) {
    ForEachOperand(member.computed, visit, field);
  } else if constexpr (std::is_same_v<T, RoutineArgument>) {
    ForEachOperand(member.given, visit, member.keyword.empty() ? field : member.keyword);
  } else if constexpr (requires { T::kName; }) {
    T::Fields(member,
              [&](std::string_view name, auto& part) { ForEachOperand(part, visit, name); });
  } else if constexpr (requires { member.valueless_by_exception(); }) {
    std::visit([&](auto& chosen) { ForEachOperand(chosen, visit, field); }, member);
  } else if constexpr (requires { member.has_value(); }) {
    if (member) ForEachOperand(*member, visit, field);
  } else if constexpr (requires { requires std::is_class_v<typename T::value_type>; }) {
    for (auto& item : member) ForEachOperand(item, visit, field);
  }
}

}  // namespace tensift
