// What the RPCs behind one of the client's calls share: the deadline, the retries, and the meaning
// of a failure.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <type_traits>

#include "absl/status/statusor.h"
#include "client/cpp/connection.h"
#include "client/cpp/retry.h"
#include "core/base/error.h"
#include "tensift/v1/service.grpc.pb.h"

namespace tensift {

using Stub = v1::TensorService::Stub;

struct Connection::Channel {
  std::shared_ptr<grpc::Channel> channel;
  Stub stub{channel};
};

absl::Status CheckHeaders(const Headers& headers);

class Connection::Call {
 public:
  enum class Kind {
    kRead,
    kWrite,  // A repeat could change the outcome.
    kWait,   // For a watch's next answer. The client's timeout and count of retries do not apply.
  };

  Call(const Connection& connection, const CallOptions& options, Kind kind = Kind::kRead);

  const CallOptions& options() const { return options_; }
  const Connection& connection() const { return connection_; }
  Stub& stub() const { return connection_.channel_->stub; }

  template <class Request, class Response>
  absl::StatusOr<Response> Unary(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                              Response*),
                                 const Request& request) {
    return Persist([&]() -> absl::StatusOr<Response> {
      Response response;
      RETURN_IF_ERROR(Translate((stub().*method)(Begin(), request, &response)));
      return response;
    });
  }

  // Repeats `attempt` while that is safe and there is time.
  template <class Attempt>
  std::invoke_result_t<Attempt> Persist(Attempt attempt) {
    RETURN_IF_ERROR(CheckHeaders(options_.headers));
    for (Backoff backoff(retries());;) {
      // gRPC would race its timer against the call.
      if (deadline_ && Clock::now() >= *deadline_) return TimedOut();
      auto result = attempt();
      if (result.ok()) return result;
      RETURN_IF_ERROR(Pause(backoff, result.status()));
    }
  }

  // The rest is for an attempt.

  // Ends the previous RPC's context, and gives the next one's.
  grpc::ClientContext* Begin();
  // Gives the context of a further RPC the call's headers, and at most `timeout` of its time.
  void Configure(grpc::ClientContext& context, std::optional<std::chrono::seconds> timeout) const;
  // Whether the RPC that has ended was never sent, or was refused by the server itself.
  bool was_turned_away() const;
  void Advance(Progress& progress, int64_t bytes) const;
  // Ends a stream, of which the client has made `received`.
  absl::Status Finish(auto& stream, const absl::Status& received) {
    if (!received.ok()) context_->TryCancel();
    const grpc::Status status = stream.Finish();
    return received.ok() ? Translate(status) : received;
  }

 private:
  using Clock = std::chrono::system_clock;

  int retries() const;
  // Returns what the call ends with, unless it is to be repeated.
  absl::Status Pause(Backoff& backoff, const absl::Status& failure);
  std::string_view Trailer(const char* name) const;
  absl::Status Translate(const grpc::Status& status);
  absl::Status Interrupted(absl::StatusCode code, std::string_view message) const;
  absl::Status TimedOut() const;
  absl::Status Absent(std::string_view message) const;

  const Connection& connection_;
  const ClientOptions& client_;
  const CallOptions& options_;
  const Kind kind_;
  std::optional<Clock::time_point> deadline_;
  bool unsent_ = false;  // Whether the last RPC failed for lack of a connection.
  std::optional<grpc::ClientContext> context_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;  // Uses context_.
};

}  // namespace tensift
