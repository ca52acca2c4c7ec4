#include "client/cpp/call.h"

#include <algorithm>
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "proto/service_codec.h"

namespace tensift {
namespace {

// Whether these are gRPC's words for a call that it never sent. Any others leave that in doubt.
bool WasNeverSent(std::string_view message) {
  return message.starts_with("failed to connect to all addresses") ||
         message.starts_with("errors resolving") || message.starts_with("DNS resolution failed");
}

// The second form is gRPC's for a stream that ended with no status, as when a proxy loses a server.
bool ConnectionBroke(absl::StatusCode code, std::string_view message) {
  return code == absl::StatusCode::kUnavailable ||
         (code == absl::StatusCode::kUnknown && message.starts_with("Stream removed"));
}

// The end of gRPC's long account of a failure, such as "Connection refused".
std::string_view RootCause(std::string_view message) {
  if (const size_t last = message.rfind(": "); last != std::string_view::npos) {
    message.remove_prefix(last + 2);
  }
  return absl::StripSuffix(message, "]");
}

}  // namespace

// gRPC would end the process for a bad header.
absl::Status CheckHeaders(const Headers& headers) {
  const auto in_name = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || absl::StrContains("-_.", c);
  };
  for (const auto& [name, value] : headers) {
    if (name.empty() || !std::ranges::all_of(name, in_name) ||
        !std::ranges::all_of(value, absl::ascii_isprint)) {
      return Error(Reason::kInvalidValue, "the header ", Quoted(name),
                   " needs a plain lower-case name and an ASCII value");
    }
  }
  return absl::OkStatus();
}

Connection::Call::Call(const Connection& connection, const CallOptions& options, Kind kind)
    : connection_(connection), client_(connection.options_), options_(options), kind_(kind) {
  const auto timeout = options.timeout || kind == Kind::kWait ? options.timeout : client_.timeout;
  // A longer one would overflow the clock, and is as good as none.
  if (timeout && *timeout <= std::chrono::years(100)) deadline_ = Clock::now() + *timeout;
}

grpc::ClientContext* Connection::Call::Begin() {
  on_stop_.reset();
  unsent_ = false;
  grpc::ClientContext& context = context_.emplace();
  Configure(context, std::nullopt);
  on_stop_.emplace(options_.stop, [&context] { context.TryCancel(); });
  return &context;
}

void Connection::Call::Configure(grpc::ClientContext& context,
                                 std::optional<std::chrono::seconds> timeout) const {
  const Clock::time_point never = Clock::time_point::max();
  context.set_deadline(
      std::min(deadline_.value_or(never), timeout ? Clock::now() + *timeout : never));
  if (!client_.token.empty()) context.AddMetadata("authorization", "Bearer " + client_.token);
  for (const Headers* headers : {&options_.headers, &client_.headers}) {
    for (const auto& [name, value] : *headers) context.AddMetadata(name, value);
  }
}

bool Connection::Call::was_turned_away() const {
  return unsent_ || !Trailer(proto::kReasonTrailer).empty();
}

void Connection::Call::Advance(Progress& progress, int64_t bytes) const {
  progress.bytes += bytes;
  const ProgressCallback& callback = options_.progress ? options_.progress : client_.progress;
  if (callback) callback(progress);
}

int Connection::Call::retries() const {
  return kind_ == Kind::kWait && client_.retries > 0 ? std::numeric_limits<int>::max()
                                                     : client_.retries;
}

absl::Status Connection::Call::Pause(Backoff& backoff, const absl::Status& failure) {
  if (!context_) return failure;  // It came before any RPC.
  int hint = 0;
  if (!absl::SimpleAtoi(Trailer("grpc-retry-pushback-ms"), &hint)) hint = 0;
  const auto pause = backoff.PauseAfter(
      failure, {std::chrono::milliseconds(hint), unsent_, connection_.was_reached_});
  // An attempt with next to no time left would report a timeout in place of the cause.
  constexpr std::chrono::milliseconds kLeastAttempt(50);
  if (!pause || (deadline_ && Clock::now() + *pause + kLeastAttempt >= *deadline_)) return failure;
  if (options_.on_retry) options_.on_retry(failure);
  if (!Sleep(*pause, options_.stop)) return Error(Reason::kCancelled, "the call was cancelled");
  return absl::OkStatus();
}

std::string_view Connection::Call::Trailer(const char* name) const {
  const auto& trailers = context_->GetServerTrailingMetadata();
  const auto found = trailers.find(name);
  if (found == trailers.end()) return {};
  return {found->second.data(), found->second.size()};
}

absl::Status Connection::Call::Translate(const grpc::Status& status) {
  const std::string message = status.error_message();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  unsent_ = code == absl::StatusCode::kUnavailable && WasNeverSent(message);
  if (unsent_) return Absent(message);
  connection_.was_reached_ = true;
  if (status.ok()) return absl::OkStatus();
  if (const std::string_view name = Trailer(proto::kReasonTrailer); !name.empty()) {
    if (const std::optional<Reason> reason = ParseReason(name)) return Error(*reason, message);
    return {code, absl::StrCat(message, " (reason ", Quoted(name), ")")};  // A newer server's.
  }
  // gRPC has the same code for one kind of reset, after which a write may have landed.
  if (code == absl::StatusCode::kResourceExhausted &&
      (kind_ != Kind::kWrite || absl::StrContains(message, "larger than max"))) {
    return Error(Reason::kLimitExceeded, message);
  }
  absl::Status failure = Interrupted(code, message);
  if (kind_ != Kind::kWrite || code == absl::StatusCode::kUnimplemented) return failure;
  return Error(Reason::kOutcomeUnknown, failure.message(),
               "; the write may or may not have landed");
}

absl::Status Connection::Call::Interrupted(absl::StatusCode code, std::string_view message) const {
  if (ConnectionBroke(code, message)) {
    return Error(Reason::kUnreachable, "the connection to ", client_.address, " broke (",
                 RootCause(message), ")");
  }
  switch (code) {
    case absl::StatusCode::kDeadlineExceeded:
      return TimedOut();
    case absl::StatusCode::kCancelled:
      if (options_.stop.stop_requested()) {
        return Error(Reason::kCancelled, "the call to ", client_.address, " was cancelled");
      }
      return Error(Reason::kUnreachable, "the server at ", client_.address,
                   " dropped the call, because it is stopping or the reply was read too slowly");
    case absl::StatusCode::kUnauthenticated:  // From a proxy.
      return Error(Reason::kUnauthenticated, client_.address, ": ", message);
    case absl::StatusCode::kPermissionDenied:
      return Error(Reason::kPermissionDenied, client_.address, ": ", message);
    default:
      return {code,
              absl::StrCat("the call to ", client_.address, " failed with ",
                           absl::StatusCodeToString(code), message.empty() ? "" : ": ", message)};
  }
}

absl::Status Connection::Call::TimedOut() const {
  return Error(Reason::kDeadlineExceeded, "the call to ", client_.address, " timed out");
}

absl::Status Connection::Call::Absent(std::string_view message) const {
  const bool nobody_listens = absl::StrContains(message, "Connection refused") ||
                              absl::StrContains(message, "No such file");
  return Error(Reason::kUnreachable, "no server answers at ", client_.address, " (",
               RootCause(message), "); ",
               nobody_listens ? "start one with `tensiftd`, or with `./dev serve` in a checkout"
                              : "check the address, and that both ends agree about TLS");
}

}  // namespace tensift
