#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "grpcpp/generic/callback_generic_service.h"
#include "server/rpc/handlers.h"
#include "server/rpc/options.h"
#include "server/rpc/reactor.h"
#include "server/runtime/ticker.h"

namespace tensift::rpc {

// Meets every call before a byte of it is read, hands it to its handler, and watches it for stalls.
class Router : public grpc::CallbackGenericService {
 public:
  Router(const Backend& backend, const Options& options);

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

 private:
  void CheckProgress();

  const Backend backend_;
  const Options& options_;

  // Each service reads through its own intake, so that a crowd at one shuts nobody out of another.
  runtime::Budget tensor_intake_;
  runtime::Budget health_intake_;
  runtime::Budget reflection_intake_;

  std::mutex mutex_;
  std::map<const Reactor*, std::shared_ptr<Reactor>> calls_;  // Guarded by mutex_.

  runtime::Ticker ticker_;
};

}  // namespace tensift::rpc
