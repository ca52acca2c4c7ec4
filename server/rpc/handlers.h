// One coroutine for each RPC.
#pragma once

#include <string>

#include "core/program/server_info.h"
#include "server/rpc/call.h"
#include "server/rpc/health.h"
#include "server/rpc/roster.h"
#include "server/rpc/uploads.h"
#include "server/runtime/attachments.h"
#include "server/runtime/engine.h"
#include "server/runtime/sync_wait.h"

namespace tensift::rpc {

// What all the watches share.
struct Watches {
  runtime::Budget requests{/*flag=*/"", 32 * kMiB};
  // It starts their answers, so that the writer who woke them does not.
  runtime::Workers thread{{.express = 1, .general = 0}};
};

struct Backend {
  runtime::Engine& engine;
  const Limits& limits;
  Health& health;
  Watches& watches;
  Roster& roster;
  Uploads& uploads;
  runtime::Attachments& attachments;
};

// The most entries in one page of any listing.
inline constexpr int kMaxPageSize = 1000;

// Waits until a reply may show the writes up to `ticket`.
inline Task Durable(Call& call, const store::DataDir& data_dir, store::Ticket ticket) {
  const auto wait = std::make_shared<runtime::SyncWait>();
  call.Follow(wait);
  co_return co_await Await<absl::Status>(
      [&](auto then) { wait->Begin(data_dir, ticket, /*wrote=*/false, std::move(then)); });
}

// Waits for room for a page. It goes on in a worker, and not inside whatever gave up that room.
inline Task BeginListing(Call& call, const Backend& backend) {
  CO_RETURN_IF_ERROR(co_await call.ReserveForReply());
  co_return co_await Await<absl::Status>([&](auto then) {
    backend.engine.devices()[0]->workers().Submit(
        runtime::Workers::Lane::kExpress,
        [then = std::move(then)](int) mutable { then(absl::OkStatus()); });
  });
}

// Reads a request, and checks that the caller may do `access` in its namespace.
template <class Request>
Task ReadNamespace(Call& call, store::Access access, Request& request, std::string& name_space) {
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  name_space = request.namespace_().empty() ? std::string(kDefaultNamespace) : request.namespace_();
  call.SetWait(Wait::kDisk);
  co_return call.Permit(name_space, access);
}

// execute.cc
Task Execute(Call& call, const Backend& backend);
Task ExecuteStream(Call& call, const Backend& backend);
Task ExecuteBidi(Call& call, const Backend& backend);

// uploads.cc
Task UploadPart(Call& call, const Backend& backend);

// watch.cc
Task Watch(Call& call, const Backend& backend);

// export.cc
Task ExportTensors(Call& call, const Backend& backend);

// catalog.cc
Task GetServerInfo(Call& call, const Backend& backend);
Task ListTensors(Call& call, const Backend& backend);
Task DescribeTensor(Call& call, const Backend& backend);
Task DeleteTensor(Call& call, const Backend& backend);
Task SaveTensor(Call& call, const Backend& backend);
Task RenewLeases(Call& call, const Backend& backend);

// activity.cc
Task ListRequests(Call& call, const Backend& backend);
Task CancelRequest(Call& call, const Backend& backend);
Task ListNamespaces(Call& call, const Backend& backend);

// health.cc
Task CheckHealth(Call& call, const Backend& backend);
Task ListHealth(Call& call, const Backend& backend);
Task WatchHealth(Call& call, const Backend& backend);

// reflection.cc
Task Reflect(Call& call, const Backend& backend);

}  // namespace tensift::rpc
