#pragma once

#include "absl/status/status.h"
#include "client/cpp/client.h"
#include "core/base/error.h"

namespace tensift::cli {

// A mistake in the command line itself, rather than in the tensors that it names.
template <class... Parts>
absl::Status UsageError(const Parts&... parts) {
  return Error(Reason::kInvalidProgram, parts...);
}

// Options that the library refuses came from the command line, unless a file is at fault.
inline absl::StatusOr<Client> CreateClient(const ClientOptions& options) {
  absl::StatusOr<Client> client = Client::Create(options);
  if (client.ok() || ReasonOf(client.status()) == Reason::kBadFile) return client;
  return UsageError(client.status().message());
}

}  // namespace tensift::cli
