#include "server/rpc/server.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>
#include <optional>
#include <utility>

#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/router.h"
#include "tensor/files/descriptor.h"

namespace tensift::rpc {
namespace {

constexpr std::string_view kUnixScheme = "unix:";

void Configure(grpc::ServerBuilder& builder, const Options& options) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.limits.max_message_bytes));
  // With probing, gRPC grows each stream's window to several MiB, all of it outside the budget.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                             static_cast<int>(options.window_bytes));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, static_cast<int>(kChunkBytes));
  // Otherwise a second server shares the port, in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A few KB can inflate to more than a hundred MiB before any limit sees it.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
}

class GrpcServer : public Server {
 public:
  GrpcServer(runtime::Engine& engine, Options options)
      : options_(std::move(options)), router_({engine, options_.limits, health_}, options_) {}

  absl::Status Listen() {
    address_ = options_.listen;
    const bool is_unix = address_.starts_with(kUnixScheme);
    if (is_unix) RETURN_IF_ERROR(LockSocket());

    grpc::ServerBuilder builder;
    Configure(builder, options_);
    int port = 0;
    builder.AddListeningPort(address_, grpc::InsecureServerCredentials(), &port);
    builder.RegisterCallbackGenericService(&router_);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return CannotListen("it is in use, or is no address of this machine");
    if (!is_unix) address_ = absl::StrCat(address_.substr(0, address_.rfind(':')), ":", port);
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  void Stop(Options::Duration grace) override {
    health_.StopServing();
    server_->Shutdown(std::chrono::system_clock::now() + grace);
  }

 private:
  absl::Status CannotListen(std::string_view why) const {
    return Error(Reason::kInvalidValue, "cannot listen on ", Quoted(address_), ": ", why);
  }

  // gRPC would take a socket from a live server.
  absl::Status LockSocket() {
    const std::string path = absl::StrCat(address_.substr(kUnixScheme.size()), ".lock");
    socket_lock_.emplace(open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644));
    if (!socket_lock_->is_open()) return CannotListen(std::strerror(errno));
    if (flock(socket_lock_->get(), LOCK_EX | LOCK_NB) != 0) return CannotListen("it is in use");
    return absl::OkStatus();
  }

  const Options options_;
  Health health_;
  Router router_;
  std::string address_;
  std::optional<Descriptor> socket_lock_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(runtime::Engine& engine, Options options) {
  auto server = std::make_unique<GrpcServer>(engine, std::move(options));
  RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace tensift::rpc
