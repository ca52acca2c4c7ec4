#include "client/cpp/connection.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <iterator>
#include <stop_token>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/cpp/channel.h"
#include "client/cpp/retry.h"
#include "client/cpp/transfer.h"
#include "core/base/error.h"
#include "proto/chunks.h"
#include "proto/resident_codec.h"
#include "proto/service_codec.h"
#include "tensift/v1/service.grpc.pb.h"

namespace tensift {
namespace {

using Stub = v1::TensorService::Stub;
using Clock = std::chrono::system_clock;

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

// The end of gRPC's long account of a failure, such as "Connection refused".
std::string_view RootCause(std::string_view message) {
  if (const size_t last = message.rfind(": "); last != std::string_view::npos) {
    message.remove_prefix(last + 2);
  }
  return absl::StripSuffix(message, "]");
}

std::optional<Clock::time_point> DeadlineAfter(std::optional<std::chrono::milliseconds> timeout) {
  // A longer one would overflow the clock, and is as good as none.
  if (!timeout || *timeout > std::chrono::years(100)) return std::nullopt;
  return Clock::now() + *timeout;
}

}  // namespace

struct Connection::Channel {
  std::shared_ptr<grpc::Channel> channel;
  Stub stub{channel};
  std::atomic<bool> was_reached = false;
};

// What the RPCs behind one of the client's calls share: the deadline, above all.
class Connection::Call {
 public:
  Call(const Connection& connection, const CallOptions& options, bool writes = false)
      : client_(connection.options_),
        channel_(*connection.channel_),
        options_(options),
        writes_(writes),
        deadline_(DeadlineAfter(options.timeout ? options.timeout : client_.timeout)) {}

  template <class Request, class Response>
  absl::StatusOr<Response> Unary(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                              Response*),
                                 const Request& request) {
    return Persist([&]() -> absl::StatusOr<Response> {
      Response response;
      RETURN_IF_ERROR(Translate((channel_.stub.*method)(Begin(), request, &response)));
      return response;
    });
  }

  // For the calls that name one resident tensor and answer with its description.
  template <class Request>
  absl::StatusOr<Resident> OnResident(auto method, Request request, std::string_view name) {
    request.set_namespace_(client_.name_space);
    request.set_name(name);
    ASSIGN_OR_RETURN(const auto response, Unary(method, request));
    return proto::Decode(response.tensor());
  }

  absl::StatusOr<Reply> Execute(const Program& program,
                                absl::FunctionRef<absl::Status(Reply&)> finish) {
    absl::StatusOr<Reply> reply = Exchange(program);
    absl::Status status = reply.ok() ? finish(*reply) : reply.status();
    if (status.ok()) return reply;
    if (!writes_ || !has_run_ || ReasonOf(status) == Reason::kOutcomeUnknown) return status;
    return Error(Reason::kOutcomeUnknown, status.message(),
                 "; the write landed, but its reply is lost");
  }

 private:
  absl::StatusOr<Reply> Exchange(const Program& program) {
    const Route route = options_.route ? *options_.route : ChooseRoute(program);
    if (route == Route::kBidi) return Persist([&] { return Upload(program); });

    v1::ExecuteRequest request;
    proto::Encode(program, proto::Elements::kInMessage, request);
    if (route == Route::kUnary) {
      // A server refuses a reply for its size before it stores anything, so the repeat is safe.
      absl::StatusOr<Reply> reply = InOneMessage(program, request);
      if (options_.route || ReasonOf(reply.status()) != Reason::kReplyTooLarge) return reply;
    }
    return Persist(
        [&] { return Download(program, *channel_.stub.ExecuteStream(Begin(), request)); });
  }

  absl::StatusOr<Reply> InOneMessage(const Program& program, const v1::ExecuteRequest& request) {
    ASSIGN_OR_RETURN(const v1::ExecuteResponse response, Unary(&Stub::Execute, request));
    proto::Assembler assembler("output");
    ASSIGN_OR_RETURN(Reply reply, BeginReply(response, program, assembler));
    RETURN_IF_ERROR(assembler.Finish());
    return reply;
  }

  // Allocates the outputs that `header` announces, and has `assembler` fill them.
  absl::StatusOr<Reply> BeginReply(const v1::ExecuteResponse& header, const Program& program,
                                   proto::Assembler& assembler) {
    has_run_ = true;
    ASSIGN_OR_RETURN(Reply reply, proto::Decode(header));
    RETURN_IF_ERROR(AllocateOutputs(program, reply, *options_.allocator));
    for (const auto& [name, tensor] : reply.outputs) {
      RETURN_IF_ERROR(assembler.Expect(name, header.outputs().at(name), tensor));
    }
    return reply;
  }

  // Repeats `attempt` while that is safe and there is time.
  template <class Attempt>
  std::invoke_result_t<Attempt> Persist(Attempt attempt) {
    RETURN_IF_ERROR(CheckHeaders(options_.headers));
    for (Backoff backoff(client_.retries);;) {
      // gRPC would race its timer against the call.
      if (deadline_ && Clock::now() >= *deadline_) return TimedOut();
      auto result = attempt();
      if (result.ok()) return result;
      int hint = 0;
      if (!absl::SimpleAtoi(Trailer("grpc-retry-pushback-ms"), &hint)) hint = 0;
      const auto pause = backoff.PauseAfter(
          result.status(), {std::chrono::milliseconds(hint), unsent_, channel_.was_reached});
      // An attempt with next to no time left would report a timeout in place of the cause.
      constexpr std::chrono::milliseconds kLeastAttempt(50);
      if (!pause || (deadline_ && Clock::now() + *pause + kLeastAttempt >= *deadline_))
        return result;
      if (options_.on_retry) options_.on_retry(result.status());
      if (!Sleep(*pause, options_.stop)) return Error(Reason::kCancelled, "the call was cancelled");
    }
  }

  absl::StatusOr<Reply> Upload(const Program& program) {
    const auto stream = channel_.stub.ExecuteBidi(Begin());
    v1::ExecuteBidiRequest message;
    proto::Encode(program, proto::Elements::kInChunks, *message.mutable_program());
    Progress progress{Progress::Direction::kUpload, 0, ElementBytes(program.inputs)};
    proto::Splitter splitter(program.inputs);
    const auto write = [&] {
      return stream->Write(message, splitter.done() ? grpc::WriteOptions().set_last_message()
                                                    : grpc::WriteOptions());
    };
    // A write fails once the server has refused, and Download then finds out why.
    for (bool open = write(); open && !splitter.done();) {
      splitter.Next(*message.mutable_chunk());
      open = write();
      if (open) Advance(progress, message.chunk());
    }
    return Download(program, *stream);
  }

  // Ends the previous RPC's context, and gives the next one's.
  grpc::ClientContext* Begin() {
    on_stop_.reset();
    unsent_ = false;
    grpc::ClientContext& context = context_.emplace();
    if (deadline_) context.set_deadline(*deadline_);
    if (!client_.token.empty()) context.AddMetadata("authorization", "Bearer " + client_.token);
    for (const Headers* headers : {&options_.headers, &client_.headers}) {
      for (const auto& [name, value] : *headers) context.AddMetadata(name, value);
    }
    on_stop_.emplace(options_.stop, [&context] { context.TryCancel(); });
    return &context;
  }

  void Advance(Progress& progress, const v1::Chunk& chunk) const {
    progress.bytes += std::ssize(chunk.data());
    const ProgressCallback& callback = options_.progress ? options_.progress : client_.progress;
    if (callback) callback(progress);
  }

  absl::StatusOr<Reply> Download(const Program& program, auto& stream) {
    proto::Assembler assembler("output");
    absl::StatusOr<Reply> reply = Error(Reason::kInternal, "the server sent no reply");
    absl::Status received;
    v1::ExecuteStreamResponse message;
    if (stream.Read(&message) && message.has_header()) {
      reply = BeginReply(message.header(), program, assembler);
      received = reply.status();
    }
    Progress progress{Progress::Direction::kDownload, 0,
                      reply.ok() ? ElementBytes(reply->outputs) : 0};
    while (received.ok() && stream.Read(&message)) {
      received = assembler.Add(message.chunk());
      Advance(progress, message.chunk());
    }
    if (!received.ok()) context_->TryCancel();
    const grpc::Status status = stream.Finish();
    RETURN_IF_ERROR(received);
    RETURN_IF_ERROR(Translate(status));
    RETURN_IF_ERROR(assembler.Finish());
    return reply;
  }

  std::string_view Trailer(const char* name) const {
    const auto& trailers = context_->GetServerTrailingMetadata();
    const auto found = trailers.find(name);
    if (found == trailers.end()) return {};
    return {found->second.data(), found->second.size()};
  }

  absl::Status Translate(const grpc::Status& status) {
    const std::string message = status.error_message();
    const auto code = static_cast<absl::StatusCode>(status.error_code());
    unsent_ = code == absl::StatusCode::kUnavailable && WasNeverSent(message);
    if (unsent_) return Absent(message);
    channel_.was_reached = true;
    if (status.ok()) return absl::OkStatus();
    if (const std::string_view name = Trailer(proto::kReasonTrailer); !name.empty()) {
      if (const std::optional<Reason> reason = ParseReason(name)) return Error(*reason, message);
      return {code, absl::StrCat(message, " (reason ", Quoted(name), ")")};  // A newer server's.
    }
    if (code == absl::StatusCode::kResourceExhausted) return Error(Reason::kLimitExceeded, message);
    absl::Status failure = Interrupted(code, message);
    if (!writes_ || code == absl::StatusCode::kUnimplemented) return failure;
    return Error(Reason::kOutcomeUnknown, failure.message(),
                 "; the write may or may not have landed");
  }

  absl::Status Interrupted(absl::StatusCode code, std::string_view message) const {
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
      default:
        return {code,
                absl::StrCat("the call to ", client_.address, " failed with ",
                             absl::StatusCodeToString(code), message.empty() ? "" : ": ", message)};
    }
  }

  absl::Status TimedOut() const {
    return Error(Reason::kDeadlineExceeded, "the call to ", client_.address, " timed out");
  }

  absl::Status Absent(std::string_view message) const {
    const bool nobody_listens = absl::StrContains(message, "Connection refused") ||
                                absl::StrContains(message, "No such file");
    return Error(Reason::kUnreachable, "no server answers at ", client_.address, " (",
                 RootCause(message), "); ",
                 nobody_listens ? "start one with `tensiftd`, or with `./dev serve` in a checkout"
                                : "check the address, and that both ends agree about TLS");
  }

  const ClientOptions& client_;
  Channel& channel_;
  const CallOptions& options_;
  const bool writes_;  // Whether a repeat could change the outcome.
  const std::optional<Clock::time_point> deadline_;
  bool has_run_ = false;  // Whether the server has begun a reply.
  bool unsent_ = false;   // Whether the last RPC failed for lack of a connection.
  std::optional<grpc::ClientContext> context_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;  // Uses context_.
};

absl::StatusOr<std::shared_ptr<const Connection>> Connection::Open(ClientOptions options) {
  RETURN_IF_ERROR(CheckHeaders(options.headers));
  ASSIGN_OR_RETURN(std::shared_ptr<grpc::Channel> channel, OpenChannel(options));
  return std::shared_ptr<const Connection>(
      new Connection(std::move(options), std::make_unique<Channel>(std::move(channel))));
}

Connection::Connection(ClientOptions options, std::unique_ptr<Channel> channel)
    : options_(std::move(options)), channel_(std::move(channel)) {}

Connection::~Connection() = default;

absl::StatusOr<Reply> Connection::Execute(const Program& program, const CallOptions& options,
                                          absl::FunctionRef<absl::Status(Reply&)> finish) const {
  const auto stores = [](const Step& step) {
    return std::holds_alternative<op::Store>(step.operation);
  };
  return Call(*this, options, std::ranges::any_of(program.steps, stores)).Execute(program, finish);
}

absl::StatusOr<ServerInfo> Connection::GetServerInfo(const CallOptions& options) const {
  ASSIGN_OR_RETURN(const v1::GetServerInfoResponse response,
                   Call(*this, options).Unary(&Stub::GetServerInfo, v1::GetServerInfoRequest()));
  return proto::Decode(response);
}

absl::StatusOr<std::vector<Resident>> Connection::ListTensors(std::string_view prefix,
                                                              const CallOptions& options) const {
  Call call(*this, options);
  v1::ListTensorsRequest request;
  request.set_namespace_(options_.name_space);
  request.set_prefix(prefix);
  std::vector<Resident> residents;
  do {
    ASSIGN_OR_RETURN(const v1::ListTensorsResponse page, call.Unary(&Stub::ListTensors, request));
    for (const v1::Resident& resident : page.tensors()) {
      ASSIGN_OR_RETURN(residents.emplace_back(), proto::Decode(resident));
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return residents;
}

absl::StatusOr<Resident> Connection::DescribeTensor(std::string_view name,
                                                    const CallOptions& options) const {
  return Call(*this, options).OnResident(&Stub::DescribeTensor, v1::DescribeTensorRequest(), name);
}

absl::StatusOr<Resident> Connection::DeleteTensor(std::string_view name,
                                                  std::optional<int64_t> if_version,
                                                  const CallOptions& options) const {
  v1::DeleteTensorRequest request;
  if (if_version) request.set_if_version(*if_version);
  return Call(*this, options, /*writes=*/true)
      .OnResident(&Stub::DeleteTensor, std::move(request), name);
}

absl::StatusOr<Resident> Connection::SaveTensor(std::string_view name,
                                                const CallOptions& options) const {
  return Call(*this, options).OnResident(&Stub::SaveTensor, v1::SaveTensorRequest(), name);
}

}  // namespace tensift
