#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "grpcpp/channel.h"

namespace tensift {

// Reads the TLS files, if any. It connects at the first call, and again whenever it must.
absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const ClientOptions& options);

}  // namespace tensift
