#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/rpc/options.h"
#include "server/runtime/engine.h"

namespace tensift::rpc {

// An engine, served over gRPC.
class Server {
 public:
  // The engine must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(runtime::Engine& engine, Options options);
  virtual ~Server() = default;

  // Where it listens, with the port filled in.
  virtual const std::string& address() const = 0;

  // Takes no more calls, lets those in progress run for `grace`, and cancels the rest.
  virtual void Stop(Options::Duration grace) = 0;
};

}  // namespace tensift::rpc
