#include "client/cpp/channel.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

#include "core/base/error.h"
#include "core/program/program.h"
#include "core/program/server_info.h"
#include "core/text/address.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace tensift {
namespace {

// Empty for an empty path. gRPC takes text that it cannot use, and then does not say why calls
// fail.
absl::StatusOr<std::string> ReadPem(const std::filesystem::path& path, std::string_view label) {
  if (path.empty()) return "";
  const std::ifstream file(path);
  if (!file) return Error(Reason::kBadFile, Quoted(path.native()), ": ", std::strerror(errno));
  std::string text = (std::ostringstream() << file.rdbuf()).str();
  if (text.find(absl::StrCat(label, "-----")) == std::string::npos ||
      text.find("ENCRYPTED PRIVATE KEY") != std::string::npos) {
    return Error(Reason::kBadFile, Quoted(path.native()), " holds no unencrypted PEM ", label);
  }
  return text;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(const TlsOptions& tls) {
  if (!tls.in_use()) return grpc::InsecureChannelCredentials();
  if (tls.cert.empty() != tls.key.empty()) {
    return Error(Reason::kInvalidValue, "a client certificate needs both its chain and its key");
  }
  grpc::SslCredentialsOptions pem;
  ASSIGN_OR_RETURN(pem.pem_root_certs, ReadPem(tls.ca, "CERTIFICATE"));
  ASSIGN_OR_RETURN(pem.pem_cert_chain, ReadPem(tls.cert, "CERTIFICATE"));
  ASSIGN_OR_RETURN(pem.pem_private_key, ReadPem(tls.key, "PRIVATE KEY"));
  return grpc::SslCredentials(pem);
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const ClientOptions& options) {
  ASSIGN_OR_RETURN(const auto credentials, Credentials(options.tls));
  grpc::ChannelArguments arguments;
  arguments.SetUserAgentPrefix(absl::StrCat("tensift-cpp/", Version()));
  if (!options.tls.server_name.empty()) arguments.SetSslTargetNameOverride(options.tls.server_name);
  // A chunk then comes in one frame, not sixty-four.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 * kChunkBytes);
  // Otherwise every Client of a process would share one socket.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC would send even loopback calls to the web proxy in `http_proxy`.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Calls fail between attempts to connect, and the default pause grows to two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Despite its name, this is how long one attempt may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  // A server may come back at a new address, and by default its name is not looked up for 30 s.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // Drops a connection whose other end has died, or has stopped reading. gRPC cannot end a call
  // that is stuck in a write to the socket, even at its deadline.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  // It keeps counts for every call, which nobody reads.
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  const std::string& address = options.address;
  return grpc::CreateCustomChannel(IsUnixAddress(address) ? address : "dns:///" + address,
                                   credentials, arguments);
}

}  // namespace tensift
