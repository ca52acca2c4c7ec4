#include "core/program/name_hint.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tensift {

std::string_view TrailingAttribute(std::string_view name) {
  for (const std::string_view attribute :
       {".T", ".mT", ".shape", ".size", ".ndim", ".dtype", ".real", ".imag"}) {
    if (name.ends_with(attribute)) return attribute;
  }
  return "";
}

std::string HintForName(std::string_view name) {
  if (const std::string_view attribute = TrailingAttribute(name); !attribute.empty()) {
    return absl::StrCat("; for the attribute, write (@", absl::StripSuffix(name, attribute), ")",
                        attribute);
  }
  const size_t sign = name.find_last_of("-/");
  if (sign == name.npos || sign + 1 == name.size() || !absl::ascii_isdigit(name[sign + 1])) {
    return "";
  }
  return absl::StrCat("; for arithmetic, put spaces around the ", name.substr(sign, 1));
}

}  // namespace tensift
