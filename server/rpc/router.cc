#include "server/rpc/router.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "core/base/error.h"
#include "proto/service_codec.h"
#include "server/rpc/origin.h"

namespace tensift::rpc {

enum class Service {
  kExecute,
  kPart,
  kWatch,
  kExport,
  kCatalog,
  kActivity,
  kReflection,
  kHealthCheck,
  kHealthWatch
};

static bool IsAboutTensors(Service service) {
  using enum Service;
  return service == kExecute || service == kWatch || service == kExport || service == kCatalog;
}

struct Method {
  std::string_view name() const { return path.substr(path.rfind('/') + 1); }
  // Health's method has the same name.
  std::string_view operation() const {
    return service == Service::kWatch ? monitor::Record::kWatch : name();
  }
  bool is_listed() const { return IsAboutTensors(service); }
  bool is_health() const {
    return service == Service::kHealthCheck || service == Service::kHealthWatch;
  }

  std::string_view path;
  Service service;
  Task (*handler)(Call&, const Backend&);
};

namespace {

constexpr auto kMethods = std::to_array<Method>({
    {"/tensift.v1.TensorService/Execute", Service::kExecute, Execute},
    {"/tensift.v1.TensorService/ExecuteStream", Service::kExecute, ExecuteStream},
    {"/tensift.v1.TensorService/ExecuteBidi", Service::kExecute, ExecuteBidi},
    {"/tensift.v1.TensorService/UploadPart", Service::kPart, UploadPart},
    {"/tensift.v1.TensorService/Watch", Service::kWatch, Watch},
    {"/tensift.v1.TensorService/ExportTensors", Service::kExport, ExportTensors},
    {"/tensift.v1.TensorService/GetServerInfo", Service::kCatalog, GetServerInfo},
    {"/tensift.v1.TensorService/ListTensors", Service::kCatalog, ListTensors},
    {"/tensift.v1.TensorService/DescribeTensor", Service::kCatalog, DescribeTensor},
    {"/tensift.v1.TensorService/DeleteTensor", Service::kCatalog, DeleteTensor},
    {"/tensift.v1.TensorService/SaveTensor", Service::kCatalog, SaveTensor},
    {"/tensift.v1.TensorService/RenewLeases", Service::kCatalog, RenewLeases},
    {"/tensift.v1.TensorService/ListRequests", Service::kActivity, ListRequests},
    {"/tensift.v1.TensorService/CancelRequest", Service::kActivity, CancelRequest},
    {"/tensift.v1.TensorService/ListNamespaces", Service::kActivity, ListNamespaces},
    {"/grpc.health.v1.Health/Check", Service::kHealthCheck, CheckHealth},
    {"/grpc.health.v1.Health/List", Service::kHealthCheck, ListHealth},
    {"/grpc.health.v1.Health/Watch", Service::kHealthWatch, WatchHealth},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Service::kReflection, Reflect},
    {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Service::kReflection,
     Reflect},
});

constexpr size_t kMaxUploadIdBytes = 64;

// A writer sets pieces aside for each.
constexpr int kMaxExports = 4;

// With the doorman's delay, it bounds how many new tokens can be tried in a second.
constexpr int kMaxSuspects = 256;

std::map<Service, Entrance> EntrancesFor(const Options& options) {
  using enum Service;
  const int64_t message = options.limits.max_message_bytes;
  std::map<Service, Entrance> all;
  const auto add = [&](Service service, Entrance::Size size) {
    size.has_namespaces = IsAboutTensors(service);
    all.try_emplace(service, std::move(size), message);
  };
  add(kExecute, {options.max_calls, "calls, by --max-calls",
                 std::max(options.intake_bytes, message), "--intake-limit"});
  add(kPart, {256, "parts of uploads", /*intake_bytes=*/0});
  add(kWatch, {options.max_watches, "watches, by --max-watches", 4 * message});
  add(kExport, {kMaxExports, "exports", 2 * message});
  add(kCatalog, {options.max_calls, "calls, by --max-calls", 4 * message});
  add(kActivity, {64, "calls about other calls", 2 * message});
  add(kReflection, {64, "reflection calls", 2 * message});
  add(kHealthCheck, {256, "health checks", 2 * message});
  add(kHealthWatch, {CeilDiv(options.max_calls, 4), "health watches", message});
  return all;
}

monitor::Record BeginRecord(const Method& method,
                            const grpc::GenericCallbackServerContext& context) {
  constexpr size_t kMaxIdBytes = 128;
  return {.method = method.name(),
          .operation = method.operation(),
          .request_id = std::string(Header(context, "x-request-id").substr(0, kMaxIdBytes)),
          .trace_id = std::string(TraceId(context)),
          .peer = context.peer()};
}

}  // namespace

Router::Router(const Backend& backend, const Options& options, monitor::Log& log,
               monitor::Metrics& metrics)
    : backend_(backend),
      options_(options),
      log_(log),
      metrics_(metrics),
      suspects_(kMaxSuspects, "calls from hosts that have sent wrong tokens"),
      entrances_(EntrancesFor(options)),
      ticker_([this] { Tick(); }) {
  for (const Method& method : kMethods) metrics_.AddMethod(method.operation());
}

void Router::SetTokens(Tokens tokens) {
  doorman_.SetTokens(std::move(tokens));
  ReviewWatches();
}

void Router::EndWatches() {
  ends_watches_ = true;
  ReviewWatches();
}

grpc::ServerGenericBidiReactor* Router::CreateReactor(grpc::GenericCallbackServerContext* context) {
  const auto* method = std::ranges::find(kMethods, context->method(), &Method::path);
  if (method == kMethods.end()) return CallbackGenericService::CreateReactor(context);
  monitor::Record record = BeginRecord(*method, *context);
  const auto reactor = std::make_shared<Reactor>(
      *context, options_, timed_waits_, [this, method](Reactor& call) { End(call, *method); });
  reactor->record = std::move(record);
  reactor->upload_id = Header(*context, proto::kUploadHeader).substr(0, kMaxUploadIdBytes);
  metrics_.BeginCall(reactor->record);
  {
    const std::lock_guard lock(mutex_);
    calls_.emplace(reactor.get(), reactor);
  }
  reactor->Serve(replies_.Pass(Serve(reactor, *method, *context)));
  return reactor.get();
}

Task Router::Serve(std::shared_ptr<Reactor> call, const Method& method,
                   grpc::GenericCallbackServerContext& context) {
  const uint64_t connection = ConnectionOf(context, call->record.peer);
  if (!method.is_health()) CO_RETURN_IF_ERROR(co_await Identify(*call, connection, context));
  CO_RETURN_IF_ERROR(call->Enter(entrances_.at(method.service), connection));
  if (method.is_listed()) backend_.roster.Add(call);
  if (method.service == Service::kWatch) {
    const OpenWatch watch{call, std::string(Header(context, "authorization"))};
    std::unique_lock lock(mutex_);
    watches_.emplace(call.get(), watch);
    lock.unlock();
    Review(watch);  // A review of them all may have come just too early for it.
  }
  co_return co_await method.handler(*call, backend_);
}

Task Router::Identify(Reactor& call, uint64_t connection,
                      const grpc::GenericCallbackServerContext& context) {
  const std::string_view header = Header(context, "authorization");
  const std::string_view host = HostOf(call.record.peer);
  absl::StatusOr<Identity> identity = doorman_.Authenticate(header);
  call.record.lacks_token = true;
  const bool is_suspect = doorman_.Suspects(host, header, identity);
  if (!identity.ok()) doorman_.NoteGuess(host, header);
  if (is_suspect) {
    runtime::Lobby::Guest guest(suspects_, {absl::HashOf(host), connection}, call.evictor());
    CO_RETURN_IF_ERROR(guest.Enter());
    co_await doorman_.Wait();
    CO_RETURN_IF_ERROR(call.StillWanted());
    identity = doorman_.Authenticate(header);
  }
  CO_RETURN_IF_ERROR(identity.status());
  if (identity->is_named()) doorman_.NoteCaller(host, *identity);
  call.record.lacks_token = false;
  call.identity = *std::move(identity);
  if (!call.identity.is_named() && !options_.tls_client_ca.empty()) {
    call.identity.name = SubjectOf(context);
    call.identity.number = absl::HashOf(call.identity.name);
  }
  call.record.caller = call.identity.name;
  co_return absl::OkStatus();
}

void Router::End(Reactor& call, const Method& method) {
  if (method.is_listed()) backend_.roster.Remove(call);
  metrics_.EndCall(call.record);
  const bool is_routine = method.service == Service::kPart && call.record.status.ok();
  if (!method.is_health() && !is_routine) log_.Request(call.record);
  const std::lock_guard lock(mutex_);
  watches_.erase(&call);
  calls_.erase(&call);
}

void Router::ReviewWatches() {
  std::unique_lock lock(mutex_);
  const std::map<const Reactor*, OpenWatch> watches = watches_;
  lock.unlock();
  for (const auto& [address, watch] : watches) Review(watch);
}

void Router::Review(const OpenWatch& watch) {
  const absl::StatusOr<Identity> now = doorman_.Authenticate(watch.authorization);
  if (!now.ok()) return watch.call->Interrupt(now.status());
  if (!ends_watches_ && now->grant == watch.call->identity.grant) return;
  watch.call->Interrupt(Error(Reason::kUnreachable, ends_watches_
                                                        ? "the server is stopping"
                                                        : "the token's rights have changed"));
}

void Router::Tick() {
  doorman_.Tick();
  for (auto& [service, entrance] : entrances_) entrance.Tick();
  if (timed_waits_ == 0) return;
  std::vector<std::shared_ptr<Reactor>> calls;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [address, call] : calls_) calls.push_back(call);
  }
  const Reactor::Clock::time_point now = Reactor::Clock::now();
  for (const std::shared_ptr<Reactor>& call : calls) call->CheckProgress(now);
}

}  // namespace tensift::rpc
