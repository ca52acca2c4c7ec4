#include "core/base/error.h"

#include <algorithm>
#include <array>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "core/base/utf8.h"

namespace tensift {
namespace {

constexpr std::string_view kPayloadKey = "tensift-reason";

struct ReasonRow {
  Reason reason;
  std::string_view name;
  absl::StatusCode code;
};

using Code = absl::StatusCode;
constexpr auto kReasons = std::to_array<ReasonRow>({
    {Reason::kInvalidProgram, "INVALID_PROGRAM", Code::kInvalidArgument},
    {Reason::kInvalidTensor, "INVALID_TENSOR", Code::kInvalidArgument},
    {Reason::kWrongDtype, "WRONG_DTYPE", Code::kInvalidArgument},
    {Reason::kShapeMismatch, "SHAPE_MISMATCH", Code::kInvalidArgument},
    {Reason::kInvalidAxis, "INVALID_AXIS", Code::kInvalidArgument},
    {Reason::kInvalidIndex, "INVALID_INDEX", Code::kInvalidArgument},
    {Reason::kInvalidValue, "INVALID_VALUE", Code::kInvalidArgument},
    {Reason::kScalarOverflow, "SCALAR_OVERFLOW", Code::kInvalidArgument},
    {Reason::kLimitExceeded, "LIMIT_EXCEEDED", Code::kResourceExhausted},
    {Reason::kMemoryLimit, "MEMORY_LIMIT", Code::kResourceExhausted},
    {Reason::kComputeLimit, "COMPUTE_LIMIT", Code::kResourceExhausted},
    {Reason::kReplyTooLarge, "REPLY_TOO_LARGE", Code::kResourceExhausted},
    {Reason::kOverloaded, "OVERLOADED", Code::kResourceExhausted},
    {Reason::kTransferStalled, "TRANSFER_STALLED", Code::kDeadlineExceeded},
    {Reason::kDeviceUnavailable, "DEVICE_UNAVAILABLE", Code::kFailedPrecondition},
    {Reason::kDeviceFailed, "DEVICE_FAILED", Code::kInternal},
    {Reason::kNotFound, "NOT_FOUND", Code::kNotFound},
    {Reason::kValueLost, "VALUE_LOST", Code::kNotFound},
    {Reason::kAlreadyExists, "ALREADY_EXISTS", Code::kAlreadyExists},
    {Reason::kVersionMismatch, "VERSION_MISMATCH", Code::kAborted},
    {Reason::kInvalidName, "INVALID_NAME", Code::kInvalidArgument},
    {Reason::kStoreFull, "STORE_FULL", Code::kResourceExhausted},
    {Reason::kNoDataDir, "NO_DATA_DIR", Code::kFailedPrecondition},
    {Reason::kDiskFull, "DISK_FULL", Code::kResourceExhausted},
    {Reason::kStorageFailed, "STORAGE_FAILED", Code::kInternal},
    {Reason::kUnauthenticated, "UNAUTHENTICATED", Code::kUnauthenticated},
    {Reason::kPermissionDenied, "PERMISSION_DENIED", Code::kPermissionDenied},
    {Reason::kStopped, "STOPPED", Code::kCancelled},
    {Reason::kCancelled, "CANCELLED", Code::kCancelled},
    {Reason::kDeadlineExceeded, "DEADLINE_EXCEEDED", Code::kDeadlineExceeded},
    {Reason::kInternal, "INTERNAL", Code::kInternal},
    {Reason::kOutcomeUnknown, "OUTCOME_UNKNOWN", Code::kUnknown},
    {Reason::kUnreachable, "UNREACHABLE", Code::kUnavailable},
    {Reason::kBadFile, "BAD_FILE", Code::kInvalidArgument},
});

const ReasonRow& Row(Reason reason) {
  return *std::ranges::find(kReasons, reason, &ReasonRow::reason);
}

}  // namespace

std::string_view Name(Reason reason) { return Row(reason).name; }

std::optional<Reason> ParseReason(std::string_view name) {
  const auto* row = std::ranges::find(kReasons, name, &ReasonRow::name);
  if (row == kReasons.end()) return std::nullopt;
  return row->reason;
}

absl::Status MakeError(Reason reason, std::string_view message) {
  absl::Status status(Row(reason).code, message);
  status.SetPayload(kPayloadKey, absl::Cord(Name(reason)));
  return status;
}

Reason ReasonOf(const absl::Status& status) {
  const std::string name(status.GetPayload(kPayloadKey).value_or(absl::Cord()));
  return ParseReason(name).value_or(Reason::kInternal);
}

absl::Status Within(std::string_view where, const absl::Status& status) {
  if (status.ok()) return status;
  return Error(ReasonOf(status), where, ": ", status.message());
}

std::string Quoted(std::string_view text) {
  const std::string_view start = WholeCharacters(text, 128);
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(start), start == text ? "\"" : "...\"");
}

}  // namespace tensift
