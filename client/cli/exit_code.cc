#include "client/cli/exit_code.h"

#include <array>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"
#include "core/base/error.h"

namespace tensift::cli {
namespace {

// Scripts rely on these numbers. Add new ones at the end.
enum Exit {
  kSuccess,
  kFailure,
  kUsage,
  kFile,
  kOperands,
  kUnreachable,
  kNotFound,
  kConflict,
  kNoRoom,
  kTimeout,
  kUnsupported,
  kDenied,
  kInDoubt,
  kMissed,
  kWrong,
};

constexpr auto kMeanings = std::to_array<std::string_view>({
    "success",
    "the server or the client failed, or someone cancelled the request",
    "the command line is wrong",
    "a file cannot be read or written",
    "the operands are malformed, or do not suit the operation",
    "the server cannot be reached",
    "there is no such resident tensor, or request",
    "the resident tensor exists, or has another version",
    "a limit was reached: memory, store, disk, compute time or request size",
    "time ran out",
    "the server lacks the device, or a data folder",
    "the token is missing or wrong, or does not allow this",
    "a write may or may not have landed",
    "a load test missed a threshold",
    "a load test found a wrong result",
});
static_assert(kMeanings.size() == kWrong + 1);

// Marks a status that no Reason describes. The payload is its exit code, as one byte.
constexpr std::string_view kExitPayload = "tensift-exit";

absl::Status WithExit(Exit code, std::string_view message) {
  absl::Status status = absl::UnknownError(message);
  status.SetPayload(kExitPayload, absl::Cord(std::string(1, code)));
  return status;
}

}  // namespace

int ExitCode(const absl::Status& status) {
  if (status.ok()) return kSuccess;
  if (const auto code = status.GetPayload(kExitPayload)) return (*code)[0];
  if (ReasonOf(status) == Reason::kInvalidProgram) return kUsage;
  if (ReasonOf(status) == Reason::kBadFile) return kFile;
  if (ReasonOf(status) == Reason::kOutcomeUnknown) return kInDoubt;
  // Each reason has one code, which also places the reasons of a newer server.
  using Code = absl::StatusCode;
  switch (status.code()) {  // clang-format off
    case Code::kInvalidArgument: return kOperands;
    case Code::kUnavailable: return kUnreachable;
    case Code::kNotFound: return kNotFound;
    case Code::kAlreadyExists: case Code::kAborted: return kConflict;
    case Code::kResourceExhausted: return kNoRoom;
    case Code::kDeadlineExceeded: return kTimeout;
    case Code::kFailedPrecondition: return kUnsupported;
    case Code::kUnauthenticated: case Code::kPermissionDenied: return kDenied;
    default: return kFailure;
  }  // clang-format on
}

absl::Status ThresholdMissed(std::string_view message) { return WithExit(kMissed, message); }
absl::Status WrongResults(std::string_view message) { return WithExit(kWrong, message); }

std::string ExitCodeHelp() {
  std::string text = "Exit codes:\n";
  for (int code = 0; const std::string_view meaning : kMeanings) {
    absl::StrAppendFormat(&text, "  %2d  %s\n", code++, meaning);
  }
  return text;
}

}  // namespace tensift::cli
