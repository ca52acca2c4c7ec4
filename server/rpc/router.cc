#include "server/rpc/router.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/base/error.h"

namespace tensift::rpc {
namespace {

// In the order of the lobbies. Only the last two answer without a token.
enum class Service { kExecute, kWatch, kExport, kCatalog, kReflection, kHealthCheck, kHealthWatch };

struct Method {
  std::string_view name() const { return path.substr(path.rfind('/') + 1); }
  // Health's method has the same name.
  std::string_view operation() const {
    return service == Service::kWatch ? monitor::Record::kWatch : name();
  }

  std::string_view path;
  Service service;
  Task (*handler)(Call&, const Backend&);
};

constexpr auto kMethods = std::to_array<Method>({
    {"/tensift.v1.TensorService/Execute", Service::kExecute, Execute},
    {"/tensift.v1.TensorService/ExecuteStream", Service::kExecute, ExecuteStream},
    {"/tensift.v1.TensorService/ExecuteBidi", Service::kExecute, ExecuteBidi},
    {"/tensift.v1.TensorService/Watch", Service::kWatch, Watch},
    {"/tensift.v1.TensorService/ExportTensors", Service::kExport, ExportTensors},
    {"/tensift.v1.TensorService/GetServerInfo", Service::kCatalog, GetServerInfo},
    {"/tensift.v1.TensorService/ListTensors", Service::kCatalog, ListTensors},
    {"/tensift.v1.TensorService/DescribeTensor", Service::kCatalog, DescribeTensor},
    {"/tensift.v1.TensorService/DeleteTensor", Service::kCatalog, DeleteTensor},
    {"/tensift.v1.TensorService/SaveTensor", Service::kCatalog, SaveTensor},
    {"/tensift.v1.TensorService/RenewLeases", Service::kCatalog, RenewLeases},
    {"/grpc.health.v1.Health/Check", Service::kHealthCheck, CheckHealth},
    {"/grpc.health.v1.Health/List", Service::kHealthCheck, ListHealth},
    {"/grpc.health.v1.Health/Watch", Service::kHealthWatch, WatchHealth},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Service::kReflection, Reflect},
    {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Service::kReflection,
     Reflect},
});

// A writer sets pieces aside for each.
constexpr int kMaxExports = 4;

Task Refuse(absl::Status status) { co_return status; }

std::string_view Header(const grpc::GenericCallbackServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

// A W3C traceparent is VERSION-TRACE-PARENT-FLAGS, in hexadecimal.
std::string_view TraceId(std::string_view traceparent) {
  if (traceparent.size() < 55 || traceparent[2] != '-' || traceparent[35] != '-') return {};
  const std::string_view id = traceparent.substr(3, 32);
  return std::ranges::all_of(id, absl::ascii_isxdigit) ? id : "";
}

monitor::Record BeginRecord(const Method& method,
                            const grpc::GenericCallbackServerContext& context) {
  constexpr size_t kMaxIdBytes = 128;
  return {.method = method.name(),
          .operation = method.operation(),
          .request_id = std::string(Header(context, "x-request-id").substr(0, kMaxIdBytes)),
          .trace_id = std::string(TraceId(Header(context, "traceparent"))),
          .peer = context.peer()};
}

}  // namespace

Router::Router(const Backend& backend, const Options& options, monitor::Log& log,
               monitor::Metrics& metrics)
    : backend_(backend),
      options_(options),
      log_(log),
      metrics_(metrics),
      lobbies_{{
          {"calls", options.max_calls,
           runtime::Budget(std::max(options.intake_bytes, options.limits.max_message_bytes))},
          {"watches, by --max-watches", options.max_watches,
           runtime::Budget(4 * options.limits.max_message_bytes)},
          {"exports", kMaxExports, runtime::Budget(2 * options.limits.max_message_bytes)},
          {"calls", options.max_calls, runtime::Budget(4 * options.limits.max_message_bytes)},
          {"calls", 64, runtime::Budget(4 * options.limits.max_message_bytes)},
          {"calls", 256, runtime::Budget(2 * options.limits.max_message_bytes)},
          {"calls", CeilDiv(options.max_calls, 4),
           runtime::Budget(options.limits.max_message_bytes)},
      }},
      ticker_([this] { CheckProgress(); }) {
  for (const Method& method : kMethods) metrics_.AddMethod(method.operation());
}

void Router::SetTokens(Tokens tokens) {
  std::unique_lock lock(mutex_);
  tokens_ = std::make_shared<const Tokens>(std::move(tokens));
  lock.unlock();
  ReviewWatches();
}

void Router::EndWatches() {
  ends_watches_ = true;
  ReviewWatches();
}

grpc::ServerGenericBidiReactor* Router::CreateReactor(grpc::GenericCallbackServerContext* context) {
  const auto* method = std::ranges::find(kMethods, context->method(), &Method::path);
  if (method == kMethods.end()) return CallbackGenericService::CreateReactor(context);
  const bool is_health = method->service >= Service::kHealthCheck;
  Lobby& lobby = lobbies_[static_cast<int>(method->service)];

  const std::string_view authorization = Header(*context, "authorization");
  absl::StatusOr<Grant> grant = is_health ? Grant() : Authenticate(authorization);
  if (grant.ok() && ++lobby.calls > lobby.max_calls) {
    --lobby.calls;
    grant = Error(Reason::kOverloaded, "the server has its limit of ", lobby.max_calls, " ",
                  lobby.kind, "; try again later");
  }
  const auto done = [this, &lobby, is_health, counted = grant.ok()](Reactor& call) {
    if (counted) --lobby.calls;
    metrics_.EndCall(call.record);
    if (!is_health) log_.Request(std::move(call.record));
    const std::lock_guard lock(mutex_);
    watches_.erase(&call);
    calls_.erase(&call);
  };
  monitor::Record record = BeginRecord(*method, *context);
  const auto reactor = std::make_shared<Reactor>(*context, options_, lobby.intake,
                                                 ShareOf(lobby, record.peer), timed_waits_, done);
  reactor->record = std::move(record);
  if (grant.ok()) reactor->grant = *grant;
  metrics_.BeginCall(reactor->record);
  std::optional<OpenWatch> watch;
  if (grant.ok() && method->service == Service::kWatch)
    watch = {reactor, std::string(authorization)};
  {
    const std::lock_guard lock(mutex_);
    calls_.emplace(reactor.get(), reactor);
    if (watch) watches_.emplace(reactor.get(), *watch);
  }
  if (watch) Review(*watch);  // A review of them all may have come just too early for it.
  reactor->Serve(
      replies_.Pass(grant.ok() ? method->handler(*reactor, backend_) : Refuse(grant.status())));
  return reactor.get();
}

std::shared_ptr<runtime::Budget> Router::ShareOf(Lobby& lobby, const std::string& peer) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<runtime::Budget>& share = lobby.shares[peer];
  if (!share) {
    const int64_t reads = lobby.intake.limit() / options_.limits.max_message_bytes;
    share = std::make_shared<runtime::Budget>(CeilDiv(reads, 2));
  }
  return share;
}

absl::StatusOr<Grant> Router::Authenticate(std::string_view authorization) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Tokens> tokens = tokens_;
  lock.unlock();
  return tokens ? tokens->Authenticate(authorization) : Grant();
}

void Router::ReviewWatches() {
  std::unique_lock lock(mutex_);
  const std::map<const Reactor*, OpenWatch> watches = watches_;
  lock.unlock();
  for (const auto& [address, watch] : watches) Review(watch);
}

void Router::Review(const OpenWatch& watch) {
  const absl::StatusOr<Grant> grant = Authenticate(watch.authorization);
  if (!grant.ok()) return watch.call->Interrupt(grant.status());
  if (!ends_watches_ && *grant == watch.call->grant) return;
  watch.call->Interrupt(Error(Reason::kUnreachable, ends_watches_
                                                        ? "the server is stopping"
                                                        : "the token's rights have changed"));
}

void Router::CheckProgress() {
  for (Lobby& lobby : lobbies_) lobby.intake.Sweep(lobby.intake.limit());
  std::vector<std::shared_ptr<Reactor>> calls;
  std::vector<std::shared_ptr<runtime::Budget>> shares;
  {
    const std::lock_guard lock(mutex_);
    if (timed_waits_ > 0) {
      for (const auto& [address, call] : calls_) calls.push_back(call);
    }
    for (Lobby& lobby : lobbies_) {
      std::erase_if(lobby.shares, [](const auto& entry) { return entry.second.use_count() == 1; });
      for (const auto& [peer, share] : lobby.shares) shares.push_back(share);
    }
  }
  for (const std::shared_ptr<runtime::Budget>& share : shares) share->Sweep(share->limit());
  const Reactor::Clock::time_point now = Reactor::Clock::now();
  for (const std::shared_ptr<Reactor>& call : calls) call->CheckProgress(now);
}

}  // namespace tensift::rpc
