#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "grpcpp/generic/callback_generic_service.h"
#include "server/monitor/log.h"
#include "server/monitor/metrics.h"
#include "server/rpc/handlers.h"
#include "server/rpc/options.h"
#include "server/rpc/reactor.h"
#include "server/rpc/reply_gate.h"
#include "server/rpc/tokens.h"
#include "server/runtime/ticker.h"

namespace tensift::rpc {

// Meets every call before a byte of it is read: checks its token, counts it, and hands it to its
// handler. Then watches it for stalls, and records how it ended.
class Router : public grpc::CallbackGenericService {
 public:
  Router(const Backend& backend, const Options& options, monitor::Log& log,
         monitor::Metrics& metrics);

  // Calls that begin from now on need one of these. Until this is called, they need none. It ends
  // the watches whose tokens have been revoked or changed.
  void SetTokens(Tokens tokens);

  // Tells all watches, those that begin later too, to start again on another connection.
  void EndWatches();

  // Every call ends through this.
  ReplyGate& replies() { return replies_; }

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

 private:
  // Each kind of call has its own, so that a crowd at one shuts nobody out of another.
  struct Lobby {
    const std::string_view kind;  // For a refusal.
    const int64_t max_calls;
    runtime::Budget intake;
    std::atomic<int> calls = 0;
    std::map<std::string, std::shared_ptr<runtime::Budget>> shares;  // By peer. Guarded by mutex_.
  };

  struct OpenWatch {
    std::shared_ptr<Reactor> call;
    std::string authorization;  // The header.
  };

  absl::StatusOr<Grant> Authenticate(std::string_view authorization);
  void ReviewWatches();
  // Interrupts it unless it may go on.
  void Review(const OpenWatch& watch);
  // One connection may have half of an intake's reads pending, so its silence stops no other.
  std::shared_ptr<runtime::Budget> ShareOf(Lobby& lobby, const std::string& peer);
  void CheckProgress();

  const Backend backend_;
  const Options& options_;
  monitor::Log& log_;
  monitor::Metrics& metrics_;
  std::array<Lobby, 7> lobbies_;
  ReplyGate replies_;
  std::atomic<int> timed_waits_ = 0;  // While it is zero, idle watches are not even looked at.
  std::atomic<bool> ends_watches_ = false;

  std::mutex mutex_;
  std::shared_ptr<const Tokens> tokens_;                      // Guarded by mutex_.
  std::map<const Reactor*, std::shared_ptr<Reactor>> calls_;  // Guarded by mutex_.
  std::map<const Reactor*, OpenWatch> watches_;  // Guarded by mutex_. Each is among the calls.

  runtime::Ticker ticker_;
};

}  // namespace tensift::rpc
