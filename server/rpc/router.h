#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "grpcpp/generic/callback_generic_service.h"
#include "server/monitor/log.h"
#include "server/monitor/metrics.h"
#include "server/rpc/doorman.h"
#include "server/rpc/handlers.h"
#include "server/rpc/options.h"
#include "server/rpc/reactor.h"
#include "server/rpc/reply_gate.h"
#include "server/runtime/ticker.h"

namespace tensift::rpc {

enum class Service;
struct Method;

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
  struct OpenWatch {
    std::shared_ptr<Reactor> call;
    std::string authorization;  // The header.
  };

  Task Serve(std::shared_ptr<Reactor> call, const Method& method,
             grpc::GenericCallbackServerContext& context);
  Task Identify(Reactor& call, uint64_t connection,
                const grpc::GenericCallbackServerContext& context);
  void End(Reactor& call, const Method& method);
  void ReviewWatches();
  // Interrupts it unless it may go on.
  void Review(const OpenWatch& watch);
  void Tick();

  const Backend backend_;
  const Options& options_;
  monitor::Log& log_;
  monitor::Metrics& metrics_;
  Doorman doorman_;
  runtime::Lobby suspects_;  // For the calls that the doorman keeps waiting.
  // Each kind of call has its own, so that a crowd at one shuts nobody out of another.
  std::map<Service, Entrance> entrances_;
  ReplyGate replies_;
  std::atomic<int> timed_waits_ = 0;  // While it is zero, idle watches are not even looked at.
  std::atomic<bool> ends_watches_ = false;

  std::mutex mutex_;
  std::map<const Reactor*, std::shared_ptr<Reactor>> calls_;  // Guarded by mutex_.
  std::map<const Reactor*, OpenWatch> watches_;  // Guarded by mutex_. Each is among the calls.

  runtime::Ticker ticker_;
};

}  // namespace tensift::rpc
