// Why a request was refused. A reason travels inside an absl::Status, and over the wire as the
// `tensift-reason` trailer; clients pick their exception, exit code and retry policy from it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tensift {

// docs/protocol.md says what each one means to a caller.
enum class Reason {
  kInvalidProgram,
  kInvalidTensor,
  kWrongDtype,
  kShapeMismatch,
  kInvalidAxis,
  kInvalidIndex,
  kInvalidValue,
  kScalarOverflow,
  kLimitExceeded,
  kMemoryLimit,
  kComputeLimit,
  kReplyTooLarge,
  kOverloaded,
  kTransferStalled,
  kDeviceUnavailable,
  kDeviceFailed,
  kNotFound,
  kValueLost,
  kAlreadyExists,
  kVersionMismatch,
  kInvalidName,
  kStoreFull,
  kNoDataDir,
  kDiskFull,
  kStorageFailed,
  kUnauthenticated,
  kPermissionDenied,
  kStopped,
  kCancelled,
  kDeadlineExceeded,
  kInternal,
  kOutcomeUnknown,
  kUnreachable,
  kBadFile,  // It never crosses the wire.
};

// The spelling on the wire, such as "SHAPE_MISMATCH".
std::string_view Name(Reason reason);
std::optional<Reason> ParseReason(std::string_view name);

absl::Status MakeError(Reason reason, std::string_view message);

// An error with the status code that belongs to `reason`; the other arguments form its message.
template <class... Parts>
absl::Status Error(Reason reason, const Parts&... parts) {
  return MakeError(reason, absl::StrCat(parts...));
}

// The reason inside a failed status; kInternal if it holds none.
Reason ReasonOf(const absl::Status& status);

// The same error with "`where`: " before its message. Leaves an OK status alone.
absl::Status Within(std::string_view where, const absl::Status& status);

// Someone else's text as it may stand in a message: quoted, escaped and cut short.
std::string Quoted(std::string_view text);

}  // namespace tensift
