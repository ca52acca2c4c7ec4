#pragma once

#include <random>
#include <string>

#include "absl/strings/str_cat.h"

namespace tensift {

inline constexpr int kSecretDigits = 32;

// Hexadecimal digits that nobody can guess.
inline std::string NewSecret() {
  thread_local std::random_device source;
  std::string digits;
  while (digits.size() < kSecretDigits) {
    absl::StrAppend(&digits, absl::Hex(source(), absl::kZeroPad8));
  }
  return digits;
}

}  // namespace tensift
