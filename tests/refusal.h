#pragma once

#include <string>

#include "core/base/error.h"
#include "gmock/gmock.h"

namespace tensift {

inline absl::Status StatusOf(absl::Status status) { return status; }

template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or StatusOr that failed for `reason`, with `text` in its message.
MATCHER_P2(IsRefused, reason, text,
           absl::StrCat("is refused with ", Name(reason), ", saying \"", text, "\"")) {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return !status.ok() && ReasonOf(status) == reason &&
         status.message().find(text) != std::string::npos;
}

MATCHER(IsOk, "is OK") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

}  // namespace tensift
