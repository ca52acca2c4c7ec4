// Who may connect.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "grpcpp/security/server_credentials.h"
#include "server/rpc/options.h"

namespace tensift::rpc {

// Refuses settings that would leave the server open to other machines by accident.
absl::Status CheckExposure(const Options& options);

// Plain text, TLS or mutual TLS. The files are read again every few seconds.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeCredentials(const Options& options);

}  // namespace tensift::rpc
