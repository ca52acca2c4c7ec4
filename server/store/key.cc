#include "server/store/key.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "core/base/error.h"
#include "utf8_validity.h"

namespace tensift::store {

absl::Status CheckNamespace(std::string_view name_space) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (!name_space.empty() && name_space.size() <= kMaxNamespaceBytes &&
      std::ranges::all_of(name_space, allowed)) {
    return absl::OkStatus();
  }
  return Error(Reason::kInvalidName, "the namespace ", Quoted(name_space), " must be 1 to ",
               kMaxNamespaceBytes, " ASCII letters, digits, dots, hyphens and underscores");
}

absl::Status CheckKey(const Key& key) {
  RETURN_IF_ERROR(CheckNamespace(key.name_space));
  // The protocol's strings are UTF-8, so one such name would spoil every listing.
  if (!utf8_range::IsStructurallyValid(key.name)) {
    return Error(Reason::kInvalidName, "the name \"",
                 absl::CHexEscape(key.name.substr(0, kMaxNameBytes)), "\" is not UTF-8");
  }
  if (key.name.empty() || key.name.size() > kMaxNameBytes) {
    return Error(Reason::kInvalidName, "the name ", Quoted(key.name), " has ", key.name.size(),
                 " bytes; a tensor's name has 1 to ", kMaxNameBytes);
  }
  if (std::ranges::any_of(key.name, absl::ascii_iscntrl)) {
    return Error(Reason::kInvalidName, "the name ", Quoted(key.name), " has a control character");
  }
  return absl::OkStatus();
}

std::string Describe(const Key& key) {
  return absl::StrCat("tensor ", Quoted(key.name), " in namespace ", Quoted(key.name_space));
}

}  // namespace tensift::store
