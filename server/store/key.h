#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/program/resident.h"

namespace tensift::store {

inline constexpr size_t kMaxNamespaceBytes = 64;

// What a resident tensor is known by.
struct Key {
  bool HasPrefix(const Key& prefix) const {
    return name_space == prefix.name_space && name.starts_with(prefix.name);
  }

  std::string name_space;
  std::string name;

  friend auto operator<=>(const Key&, const Key&) = default;
};

absl::Status CheckNamespace(std::string_view name_space);
absl::Status CheckKey(const Key& key);

// `tensor "points" in namespace "default"`
std::string Describe(const Key& key);

}  // namespace tensift::store
