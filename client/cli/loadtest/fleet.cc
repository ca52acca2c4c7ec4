#include "client/cli/loadtest/fleet.h"

#include <algorithm>
#include <utility>

#include "client/cli/loadtest/verify.h"
#include "client/cli/usage_error.h"

namespace tensift::loadtest {
namespace {

// For the small calls around a test, whatever --timeout says of the test's own.
constexpr auto kGreetingTimeout = std::chrono::seconds(30);
constexpr auto kDeleteTimeout = std::chrono::seconds(5);

absl::Status StoreResidents(Fleet::Server& server, const TensorMap& residents, Nanos lifetime,
                            const std::stop_token& stop) {
  const StoreOptions store{.if_absent = true,
                           .ttl = std::chrono::ceil<std::chrono::milliseconds>(lifetime)};
  for (const auto& [name, tensor] : residents) {
    const absl::Status put = server.steward.Put(name, tensor, store, {.stop = stop}).status();
    if (put.ok() || ReasonOf(put) == Reason::kOutcomeUnknown) server.residents.push_back(name);
    RETURN_IF_ERROR(put);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Fleet> Fleet::Connect(const Settings& settings, ClientOptions options,
                                     const std::stop_token& stop) {
  const CallOptions greeting{.timeout = kGreetingTimeout, .stop = stop};
  Fleet fleet;
  for (const std::string& address : settings.servers) {
    options.address = address;
    ASSIGN_OR_RETURN(Client steward, cli::CreateClient(options));
    ASSIGN_OR_RETURN(ServerInfo info, steward.Info(greeting));
    fleet.servers_.push_back({address, std::move(steward), std::move(info)});
  }
  options.retries = settings.retries;
  options.timeout = std::chrono::ceil<std::chrono::milliseconds>(settings.timeout);
  for (int64_t i = 0; i < settings.connections * std::ssize(settings.servers); ++i) {
    options.address = settings.servers[fleet.ServerOf(i)];
    ASSIGN_OR_RETURN(Client client, cli::CreateClient(options));
    RETURN_IF_ERROR(Within(absl::StrCat("connection ", i + 1), client.Info(greeting).status()));
    fleet.connections_.push_back(std::move(client));
  }
  return fleet;
}

absl::StatusOr<int64_t> Fleet::Prepare(const Workload& workload, Nanos lifetime,
                                       const CallOptions& options) {
  int64_t largest = 0;
  for (Server& server : servers_) {
    RETURN_IF_ERROR(Within(server.address,
                           StoreResidents(server, workload.residents(), lifetime, options.stop)));
    for (const Job& job : workload.jobs()) {
      const absl::StatusOr<Reply> reply = server.steward.Run(job.program, options);
      RETURN_IF_ERROR(Within(absl::StrCat("the first ", job.share.name(), " on ", server.address),
                             reply.status()));
      for (const auto& [name, output] : reply->outputs) {
        largest = std::max(largest, output.byte_size());
      }
    }
  }
  return largest;
}

absl::StatusOr<std::vector<std::string>> Fleet::CheckTargets(const Workload& workload,
                                                             const CallOptions& options) const {
  std::vector<std::string> wrong;
  for (const Server& server : servers_) {
    for (const Job& job : workload.jobs()) {
      if (job.target.empty() || !job.expected) continue;
      ASSIGN_OR_RETURN(const Tensor held, server.steward.Evaluate(Load(job.target), options));
      if (const auto difference = Difference(*job.share.op, held, *job.expected)) {
        wrong.push_back(absl::StrCat("in the tensor on ", server.address, ", ", *difference));
      }
    }
  }
  return wrong;
}

std::vector<std::string> Fleet::Clear() {
  std::vector<std::string> warnings;
  for (Server& server : servers_) {
    for (const std::string& name : std::exchange(server.residents, {})) {
      const absl::Status gone =
          server.steward.Delete(name, {}, {.timeout = kDeleteTimeout}).status();
      if (gone.ok() || ReasonOf(gone) == Reason::kNotFound) continue;
      warnings.push_back(absl::StrCat("The tensors under ", name.substr(0, name.rfind('/') + 1),
                                      " stay on ", server.address,
                                      " until they expire: ", gone.message()));
      break;
    }
  }
  return warnings;
}

}  // namespace tensift::loadtest
