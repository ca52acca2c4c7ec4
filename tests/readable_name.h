#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "absl/strings/str_replace.h"

namespace tensift {

// A mangled type or kernel as our source spells it, without its namespaces or its parameters.
inline std::string ReadableName(const std::string& mangled) {
  const std::unique_ptr<char, decltype(&std::free)> full(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  const std::string name = absl::StrReplaceAll(
      full ? full.get() : mangled,
      {{"tensift::kernels::cuda::", ""}, {"(anonymous namespace)::", ""}, {"void ", ""}});
  return name.substr(0, name.rfind('('));
}

}  // namespace tensift
