// gRPC's own health service would read its requests outside the intake, where stalled callers can
// hold any amount of memory.

#include "server/rpc/health.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "server/rpc/handlers.h"
#include "standard/health.pb.h"

namespace tensift::rpc {
namespace {

using ::grpc::health::v1::HealthCheckRequest;
using ::grpc::health::v1::HealthCheckResponse;
using ::grpc::health::v1::HealthListRequest;
using ::grpc::health::v1::HealthListResponse;

// The empty name stands for the whole server.
constexpr auto kServices = std::to_array<std::string_view>({"", "tensift.v1.TensorService"});

HealthCheckResponse StatusOf(std::string_view service, const Health& health) {
  HealthCheckResponse response;
  if (std::ranges::count(kServices, service) == 0) {
    response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  } else {
    response.set_status(health.serving() ? HealthCheckResponse::SERVING
                                         : HealthCheckResponse::NOT_SERVING);
  }
  return response;
}

// Ends when the server has reached `phase`, or the caller has gone.
Await<bool> Until(Health::Phase phase, Health& health, Call& call) {
  return Await<bool>([phase, &health, &call](Callback<bool> then) {
    health.Watch(&call, phase, [then = std::move(then)]() mutable { then(true); });
    call.WhenCancelled([&call, &health] { health.Wake(&call); });
  });
}

}  // namespace

bool Health::serving() const {
  const std::lock_guard lock(mutex_);
  return phase_ == Phase::kServing;
}

void Health::Advance(Phase phase) {
  std::vector<absl::AnyInvocable<void()>> due;
  std::unique_lock lock(mutex_);
  phase_ = std::max(phase_, phase);
  for (auto& [watcher, wait] : waits_) {
    if (wait.phase <= phase_) due.push_back(std::move(wait.woken));
  }
  std::erase_if(waits_, [this](const auto& entry) { return entry.second.phase <= phase_; });
  lock.unlock();
  for (auto& woken : due) woken();
}

void Health::Watch(const void* watcher, Phase phase, absl::AnyInvocable<void()> woken) {
  std::unique_lock lock(mutex_);
  if (phase_ < phase) {
    waits_.emplace(watcher, Wait{phase, std::move(woken)});
    return;
  }
  lock.unlock();
  woken();
}

void Health::Wake(const void* watcher) {
  std::unique_lock lock(mutex_);
  auto node = waits_.extract(watcher);
  lock.unlock();
  if (!node.empty()) node.mapped().woken();
}

Task CheckHealth(Call& call, const Backend& backend) {
  // Anyone may call this, so it neither waits nor piles up. In a crowd it answers for the whole
  // server.
  HealthCheckRequest request;
  if (!call.IntakeIsFull()) CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const HealthCheckResponse response = StatusOf(request.service(), backend.health);
  if (response.status() == HealthCheckResponse::SERVICE_UNKNOWN) {
    co_return Error(Reason::kNotFound, "there is no service ", Quoted(request.service()));
  }
  call.WriteLast(response);
  co_return absl::OkStatus();
}

Task ListHealth(Call& call, const Backend& backend) {
  HealthListRequest request;  // It has no fields, so in a crowd nothing is lost by not reading it.
  if (!call.IntakeIsFull()) CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  HealthListResponse response;
  for (const std::string_view service : kServices) {
    (*response.mutable_statuses())[service] = StatusOf(service, backend.health);
  }
  call.WriteLast(response);
  co_return absl::OkStatus();
}

// A watch stays open through a drain, because a client at once reopens one that has ended. It ends
// with the connection, so that it cannot hold up the server's exit.
Task WatchHealth(Call& call, const Backend& backend) {
  HealthCheckResponse response;
  {
    HealthCheckRequest request;
    CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
    response = StatusOf(request.service(), backend.health);
  }
  call.LeaveIntake();
  CO_RETURN_IF_ERROR(co_await call.Write(response));
  if (response.status() == HealthCheckResponse::SERVING) {
    co_await Until(Health::Phase::kDraining, backend.health, call);
    response.set_status(HealthCheckResponse::NOT_SERVING);
    CO_RETURN_IF_ERROR(co_await call.Write(response));  // It fails if the caller has gone.
  }
  co_await Until(Health::Phase::kStopping, backend.health, call);
  co_return absl::OkStatus();
}

}  // namespace tensift::rpc
