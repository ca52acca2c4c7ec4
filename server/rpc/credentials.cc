#include "server/rpc/credentials.h"

#include <netdb.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/base/error.h"
#include "core/text/address.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/security/tls_credentials_options.h"

namespace tensift::rpc {
namespace {

constexpr unsigned kReloadSeconds = 2;

bool IsLoopback(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 == 127;
  }
  return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

// gRPC starts with files that it cannot use, and then fails each handshake.
absl::Status CheckTlsFiles(const Options& options) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls(SSL_CTX_new(TLS_server_method()),
                                                              SSL_CTX_free);
  SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });
  const auto bad = [](std::string_view flag, const std::filesystem::path& file,
                      std::string_view wanted) {
    return Error(Reason::kBadFile, flag, " ", Quoted(file.native()),
                 access(file.c_str(), R_OK) != 0 ? absl::StrCat(": ", std::strerror(errno))
                                                 : absl::StrCat(" is not ", wanted));
  };
  if (SSL_CTX_use_certificate_chain_file(tls.get(), options.tls_cert.c_str()) != 1) {
    return bad("--tls-cert", options.tls_cert, "a PEM certificate");
  }
  if (SSL_CTX_use_PrivateKey_file(tls.get(), options.tls_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1) {
    return bad("--tls-key", options.tls_key, "the unencrypted PEM key of --tls-cert");
  }
  if (!options.tls_client_ca.empty() &&
      SSL_CTX_load_verify_file(tls.get(), options.tls_client_ca.c_str()) != 1) {
    return bad("--tls-client-ca", options.tls_client_ca, "a PEM certificate");
  }
  return absl::OkStatus();
}

}  // namespace

bool IsLocal(const std::string& address) {
  if (IsUnixAddress(address)) return true;
  const std::optional<HostPort> parts = ParseHostPort(address);
  addrinfo* found = nullptr;
  if (!parts || getaddrinfo(parts->host.c_str(), nullptr, nullptr, &found) != 0) return false;
  bool local = true;
  for (const addrinfo* at = found; at; at = at->ai_next) local = local && IsLoopback(*at->ai_addr);
  freeaddrinfo(found);
  return local;
}

absl::Status CheckExposure(const Options& options) {
  if (!options.token_file.empty() || !options.tls_client_ca.empty() || options.allow_anonymous ||
      IsLocal(options.listen)) {
    return absl::OkStatus();
  }
  return Error(Reason::kInvalidValue, "--listen ", Quoted(options.listen),
               " is not loopback, so say who may call: give --token-file, --tls-client-ca, or "
               "--allow-anonymous to let in anyone who can reach it");
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeCredentials(const Options& options) {
  const bool mutual = !options.tls_client_ca.empty();
  if (options.tls_cert.empty() && options.tls_key.empty() && !mutual) {
    return grpc::InsecureServerCredentials();
  }
  if (options.tls_cert.empty() || options.tls_key.empty()) {
    return Error(Reason::kInvalidValue, "TLS needs both --tls-cert and --tls-key");
  }
  RETURN_IF_ERROR(CheckTlsFiles(options));

  namespace tls = grpc::experimental;
  const auto files = std::make_shared<tls::FileWatcherCertificateProvider>(
      options.tls_key, options.tls_cert, options.tls_client_ca, /*spiffe_bundle_map_path=*/"",
      kReloadSeconds);
  ASSIGN_OR_RETURN(auto settings, tls::TlsServerCredentialsOptions::Create(files));
  if (mutual) {
    settings.set_root_certificate_provider(files);
    settings.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(settings);
}

}  // namespace tensift::rpc
