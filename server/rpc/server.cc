#include "server/rpc/server.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include "core/files/descriptor.h"
#include "core/files/shared_memory.h"
#include "core/text/address.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/credentials.h"
#include "server/rpc/router.h"

namespace tensift::rpc {
namespace {

// Time enough, as a rule, for a reply to reach a caller and for its next call to come.
constexpr std::chrono::milliseconds kTurnaround(100);

int Millis(Options::Duration time) { return static_cast<int>(time / std::chrono::milliseconds(1)); }

void Configure(grpc::ServerBuilder& builder, const Options& options) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.limits.max_message_bytes));
  // With probing, gRPC grows each stream's window to several MiB, all of it outside the budget.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                             static_cast<int>(options.window_bytes));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, static_cast<int>(kChunkBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, options.max_connections);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, options.max_calls_per_connection);
  // It counts calls that have ended and are not yet freed, and so refuses clients that keep the
  // limit.
  builder.AddChannelArgument("grpc.http.overload_protection", 0);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  // Calls that are running on an old connection finish there, however long they take.
  if (options.max_connection_age > Options::Duration::zero()) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, Millis(options.max_connection_age));
  }
  // By default gRPC drops a client that pings more than once in five minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  // Otherwise a second server shares the port, in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Nothing serves channelz, which keeps counts for every call.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // A few KB can inflate to more than a hundred MiB before any limit sees it.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
}

class GrpcServer : public Server {
 public:
  GrpcServer(Options options, runtime::Engine& engine, monitor::Log& log, monitor::Metrics& metrics,
             std::shared_ptr<grpc::ServerCredentials> credentials)
      : options_(std::move(options)),
        credentials_(std::move(credentials)),
        log_(log),
        router_({engine, options_.limits, health_, watches_, roster_, uploads_, attachments_},
                options_, log, metrics) {}

  absl::StatusOr<std::string> Listen() override {
    const bool is_unix = IsUnixAddress(options_.listen);
    if (is_unix) RETURN_IF_ERROR(LockSocket());
    OfferSharedMemory();

    grpc::ServerBuilder builder;
    Configure(builder, options_);
    int port = 0;
    builder.AddListeningPort(options_.listen, credentials_, &port);
    builder.RegisterCallbackGenericService(&router_);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return CannotListen("it is in use, or is no address of this machine");
    listening_ = true;
    return is_unix ? options_.listen : Format(HostPort{ParseHostPort(options_.listen)->host, port});
  }

  absl::Status ReadTokens() override {
    if (options_.token_file.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Tokens tokens, Tokens::Read(options_.token_file));
    // Once the server runs, an empty file is how the last token is revoked.
    if (tokens.empty() && !listening_) {
      return Error(Reason::kBadFile, "--token-file ", Quoted(options_.token_file.native()),
                   " holds no token");
    }
    router_.SetTokens(std::move(tokens));
    return absl::OkStatus();
  }

  bool ready() const override { return listening_ && health_.serving(); }

  void Drain() override { health_.Advance(Health::Phase::kDraining); }

  // Shutdown sends GOAWAY, after which a client's calls go elsewhere or fail as never sent. But it
  // also cancels each call that crosses the GOAWAY on the wire, whose caller cannot tell that it
  // never ran, and gRPC has no other way to send one. So replies are held back from a turnaround
  // before the GOAWAY until it has left: a caller that waits for a reply sends nothing meanwhile.
  void Stop(Options::Duration grace) override {
    router_.replies().Close();
    health_.Advance(Health::Phase::kStopping);
    router_.EndWatches();
    std::this_thread::sleep_for(kTurnaround);
    // The held replies get a turnaround to leave in, even with no grace.
    const auto deadline = std::chrono::system_clock::now() + 2 * kTurnaround + grace;
    const auto shutdown = std::async(std::launch::async, [&] { server_->Shutdown(deadline); });
    shutdown.wait_for(kTurnaround);  // gRPC does not say when it has sent the GOAWAY.
    router_.replies().Open();
    shutdown.wait();
    attachments_.Stop();
  }

 private:
  absl::Status CannotListen(std::string_view why) const {
    return Error(Reason::kInvalidValue, "cannot listen on ", Quoted(options_.listen), ": ", why);
  }

  // gRPC would take a socket from a live server.
  absl::Status LockSocket() {
    const std::string path = absl::StrCat(options_.listen.substr(kUnixScheme.size()), ".lock");
    socket_lock_.emplace(open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644));
    if (!socket_lock_->is_open()) return CannotListen(std::strerror(errno));
    if (flock(socket_lock_->get(), LOCK_EX | LOCK_NB) != 0) return CannotListen("it is in use");
    return absl::OkStatus();
  }

  // With TLS there is none, since the second socket could not prove whose it is.
  void OfferSharedMemory() {
    const std::optional<sockaddr_un> address = SharingSocketOf(options_.listen);
    if (!address || !options_.tls_cert.empty()) return;
    const absl::Status status =
        options_.shares_memory && MayShareMemory()
            ? attachments_.Listen(*address)
            : Error(Reason::kLimitExceeded,
                    "ulimit -n, -v or -f, or vm.overcommit_memory, forbids it");
    if (!status.ok()) log_.Warn(Within("not sharing memory", status).message());
  }

  const Options options_;
  const std::shared_ptr<grpc::ServerCredentials> credentials_;
  monitor::Log& log_;
  std::optional<Descriptor> socket_lock_;  // It outlasts both sockets.
  Health health_;
  Watches watches_;
  Roster roster_;
  Uploads uploads_;
  runtime::Attachments attachments_;
  Router router_;
  std::atomic<bool> listening_ = false;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Create(Options options, runtime::Engine& engine,
                                                       monitor::Log& log,
                                                       monitor::Metrics& metrics) {
  RETURN_IF_ERROR(CheckExposure(options));
  ASSIGN_OR_RETURN(auto credentials, MakeCredentials(options));
  auto server = std::make_unique<GrpcServer>(std::move(options), engine, log, metrics,
                                             std::move(credentials));
  RETURN_IF_ERROR(server->ReadTokens());
  return server;
}

}  // namespace tensift::rpc
