#include "server/rpc/router.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/error.h"

namespace tensift::rpc {
namespace {

enum class Service { kTensor, kHealth, kReflection };

struct Method {
  std::string_view path;
  Service service;
  Task (*handler)(Call&, const Backend&);
};

constexpr auto kMethods = std::to_array<Method>({
    {"/tensift.v1.TensorService/Execute", Service::kTensor, Execute},
    {"/tensift.v1.TensorService/ExecuteStream", Service::kTensor, ExecuteStream},
    {"/tensift.v1.TensorService/ExecuteBidi", Service::kTensor, ExecuteBidi},
    {"/tensift.v1.TensorService/GetServerInfo", Service::kTensor, GetServerInfo},
    {"/tensift.v1.TensorService/ListTensors", Service::kTensor, ListTensors},
    {"/tensift.v1.TensorService/DescribeTensor", Service::kTensor, DescribeTensor},
    {"/tensift.v1.TensorService/DeleteTensor", Service::kTensor, DeleteTensor},
    {"/tensift.v1.TensorService/SaveTensor", Service::kTensor, SaveTensor},
    {"/grpc.health.v1.Health/Check", Service::kHealth, CheckHealth},
    {"/grpc.health.v1.Health/Watch", Service::kHealth, WatchHealth},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Service::kReflection, Reflect},
    {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Service::kReflection,
     Reflect},
});

Task Refuse(absl::Status status) { co_return status; }

}  // namespace

Router::Router(const Backend& backend, const Options& options)
    : backend_(backend),
      options_(options),
      tensor_intake_(std::max(options.intake_bytes, options.limits.max_message_bytes)),
      health_intake_(2 * options.limits.max_message_bytes),
      reflection_intake_(4 * options.limits.max_message_bytes),
      ticker_([this] { CheckProgress(); }) {}

grpc::ServerGenericBidiReactor* Router::CreateReactor(grpc::GenericCallbackServerContext* context) {
  const auto* method = std::ranges::find(kMethods, context->method(), &Method::path);
  if (method == kMethods.end()) return CallbackGenericService::CreateReactor(context);

  const std::array intakes = {&tensor_intake_, &health_intake_, &reflection_intake_};
  const auto reactor = std::make_shared<Reactor>(
      *context, options_, *intakes[static_cast<int>(method->service)], [this](Reactor& done) {
        const std::lock_guard lock(mutex_);
        calls_.erase(&done);
      });
  std::unique_lock lock(mutex_);
  const bool full = std::ssize(calls_) >= options_.max_calls;
  calls_.emplace(reactor.get(), reactor);
  lock.unlock();

  reactor->Serve(full ? Refuse(Error(Reason::kOverloaded, "the server has its limit of ",
                                     options_.max_calls, " calls; try again later"))
                      : method->handler(*reactor, backend_));
  return reactor.get();
}

void Router::CheckProgress() {
  for (runtime::Budget* intake : {&tensor_intake_, &health_intake_, &reflection_intake_}) {
    intake->Sweep();
  }
  std::vector<std::shared_ptr<Reactor>> calls;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [address, call] : calls_) calls.push_back(call);
  }
  const Reactor::Clock::time_point now = Reactor::Clock::now();
  for (const std::shared_ptr<Reactor>& call : calls) call->CheckProgress(now);
}

}  // namespace tensift::rpc
