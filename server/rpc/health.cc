// gRPC's own health service would read its requests outside the intake, where stalled callers can
// hold any amount of memory.

#include "server/rpc/health.h"

#include <utility>

#include "server/rpc/handlers.h"
#include "standard/health.pb.h"

namespace tensift::rpc {
namespace {

using ::grpc::health::v1::HealthCheckRequest;
using ::grpc::health::v1::HealthCheckResponse;

HealthCheckResponse StatusOf(const HealthCheckRequest& request, const Health& health) {
  HealthCheckResponse response;
  if (!request.service().empty() && request.service() != "tensift.v1.TensorService") {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  } else {
    response.set_status(health.serving() ? HealthCheckResponse::SERVING
                                         : HealthCheckResponse::NOT_SERVING);
  }
  return response;
}

}  // namespace

bool Health::serving() const {
  const std::lock_guard lock(mutex_);
  return serving_;
}

void Health::StopServing() {
  std::unique_lock lock(mutex_);
  serving_ = false;
  auto watchers = std::exchange(watchers_, {});
  lock.unlock();
  for (auto& [watcher, woken] : watchers) woken();
}

void Health::Watch(const void* watcher, absl::AnyInvocable<void()> woken) {
  std::unique_lock lock(mutex_);
  if (serving_) {
    watchers_.emplace(watcher, std::move(woken));
    return;
  }
  lock.unlock();
  woken();
}

void Health::Wake(const void* watcher) {
  std::unique_lock lock(mutex_);
  auto node = watchers_.extract(watcher);
  lock.unlock();
  if (!node.empty()) node.mapped()();
}

Task CheckHealth(Call& call, const Backend& backend) {
  // Anyone may call this, so it neither waits nor piles up. In a crowd it answers for the whole
  // server.
  HealthCheckRequest request;
  if (!call.IntakeIsFull()) CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const HealthCheckResponse response = StatusOf(request, backend.health);
  if (response.status() == HealthCheckResponse::SERVICE_UNKNOWN) {
    co_return Error(Reason::kNotFound, "there is no service ", Quoted(request.service()));
  }
  call.WriteLast(response);
  co_return absl::OkStatus();
}

// A watch ends when serving stops, so that it cannot hold up the server's exit.
Task WatchHealth(Call& call, const Backend& backend) {
  HealthCheckResponse response;
  {
    HealthCheckRequest request;
    CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
    response = StatusOf(request, backend.health);
  }
  call.LeaveIntake();
  CO_RETURN_IF_ERROR(co_await call.Write(response));
  co_await Await<bool>([&call, &health = backend.health](Callback<bool> then) {
    health.Watch(&call, [then = std::move(then)]() mutable { then(true); });
    call.WhenCancelled([&call, &health] { health.Wake(&call); });
  });
  if (response.status() == HealthCheckResponse::SERVING) {
    response.set_status(HealthCheckResponse::NOT_SERVING);
    call.WriteLast(response);
  }
  co_return absl::OkStatus();
}

}  // namespace tensift::rpc
