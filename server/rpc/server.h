#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/monitor/log.h"
#include "server/monitor/metrics.h"
#include "server/rpc/options.h"
#include "server/runtime/engine.h"

namespace tensift::rpc {

// An engine, served over gRPC.
class Server {
 public:
  // Checks the options and reads their files, so that a mistake shows before tensors are loaded.
  // The other arguments must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Create(Options options, runtime::Engine& engine,
                                                        monitor::Log& log,
                                                        monitor::Metrics& metrics);
  virtual ~Server() = default;

  // Returns the address, with the port filled in.
  virtual absl::StatusOr<std::string> Listen() = 0;

  // A file with a mistake leaves the tokens as they were.
  virtual absl::Status ReadTokens() = 0;

  // True from Listen until Drain. Safe on any thread.
  virtual bool ready() const = 0;

  // Tells health checks to send calls elsewhere, and goes on taking those that come.
  virtual void Drain() = 0;

  // Takes no more calls, lets those in progress run for `grace`, and cancels the rest. Telling the
  // clients takes up to 0.3 s more.
  virtual void Stop(Options::Duration grace) = 0;
};

}  // namespace tensift::rpc
