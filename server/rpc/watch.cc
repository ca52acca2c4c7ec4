// The call that runs a program again whenever its tensors have changed.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "server/rpc/exchange.h"

namespace tensift::rpc {
namespace {

// What the request of any watch may take. More comes out of what all of them share.
constexpr int64_t kOwnRequestBytes = 16 * kKiB;

// The tensors that a watch follows.
struct Watched {
  std::vector<store::Key> keys() const {
    std::vector<store::Key> keys;
    keys.reserve(names.size());
    for (const std::string& name : names) keys.push_back({name_space, name});
    return keys;
  }

  // Whether each is there, with its version in `seen`.
  bool AreAt(const VersionMap& seen, const store::Store& store) const {
    const store::Entries now = store.FindAll(name_space, names);
    return std::ranges::all_of(names, [&](const std::string& name) {
      return now.contains(name) && seen.contains(name) && now.at(name).version == seen.at(name);
    });
  }

  std::string name_space;
  std::vector<std::string> names;
};

absl::StatusOr<Watched> WatchedBy(const v1::ExecuteRequest& request, const Limits& limits) {
  if (request.has_shared_memory()) {
    return Error(Reason::kInvalidProgram, "a watch takes no shared memory");
  }
  ASSIGN_OR_RETURN(Program program, proto::Decode(request, proto::Elements::kInMessage, limits));
  if (AccessOf(program) == store::Access::kWrite || !program.release.empty()) {
    return Error(
        Reason::kInvalidProgram,
        "a watch only reads, and this program writes a tensor, or keeps or releases a value");
  }
  ASSIGN_OR_RETURN(const ops::Plan plan, ops::Plan::Of(std::move(program)));
  if (plan.residents().empty()) {
    return Error(Reason::kInvalidProgram,
                 "the program loads no resident tensor, so there is nothing to watch");
  }
  Watched watched{plan.program().name_space};
  for (const auto& [name, is_written] : plan.residents()) watched.names.push_back(name);
  return watched;
}

// Once the caller has closed its side, it can leave nothing in the transport for an idle watch.
Task ReadToEnd(Call& call) {
  v1::WatchRequest second;
  const absl::StatusOr<bool> came = co_await call.Read(second);
  call.LeaveIntake();
  CO_RETURN_IF_ERROR(came.status());
  co_return *came ? Error(Reason::kInvalidProgram, "a watch takes one request") : absl::OkStatus();
}

// Ends after a change, or once the call is over.
Await<bool> NextChange(const std::shared_ptr<store::Subscription>& subscription, Call& call,
                       runtime::Workers& thread) {
  return Await<bool>([&](Callback<bool> then) {
    call.WhenCancelled([weak = std::weak_ptr(subscription)] {
      if (const auto waiting = weak.lock()) waiting->Wake();
    });
    subscription->Wait([&thread, then = std::move(then)]() mutable {
      thread.Submit(runtime::Workers::Lane::kExpress,
                    [then = std::move(then)](int) mutable { then(true); });
    });
  });
}

}  // namespace

Task Watch(Call& call, const Backend& backend) {
  v1::WatchRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const absl::StatusOr<Watched> watched = WatchedBy(request.program(), backend.limits);
  CO_RETURN_IF_ERROR(watched.status());
  CO_RETURN_IF_ERROR(call.Permit(watched->name_space, store::Access::kRead));
  for (const std::string& name : watched->names) call.AddTensor(name);

  runtime::Budget& requests = backend.watches.requests;
  const auto bytes = std::max<int64_t>(request.SpaceUsedLong(), call.record.received_bytes);
  const int64_t shared_bytes = std::max<int64_t>(bytes - kOwnRequestBytes, 0);
  if (!requests.TryReserve(shared_bytes)) {
    co_return Error(Reason::kOverloaded, "the watch's request takes ", FormatBytes(bytes),
                    ", and large ones share ", FormatBytes(requests.limit()),
                    "; make its operands resident tensors");
  }
  const absl::Cleanup release = [&] { requests.Release(shared_bytes); };
  CO_RETURN_IF_ERROR(co_await ReadToEnd(call));

  store::Store& store = backend.engine.store();
  const auto subscription =
      std::make_shared<store::Subscription>(store.subscriptions(), watched->keys());
  VersionMap seen(request.seen_versions().begin(), request.seen_versions().end());
  while (true) {
    CO_RETURN_IF_ERROR(call.StillWanted());
    if (watched->AreAt(seen, store)) {
      call.SetWait(Wait::kChange);
      co_await NextChange(subscription, call, backend.watches.thread);
      continue;
    }
    Exchange exchange(call, backend);
    CO_RETURN_IF_ERROR(co_await exchange.Admit(request.program(), proto::Elements::kInMessage));
    CO_RETURN_IF_ERROR(co_await exchange.Run(/*may_stream=*/true));
    seen = VersionsOf(exchange.reply());
    CO_RETURN_IF_ERROR(co_await exchange.SendAnswer(/*is_last=*/request.once()));
    if (request.once()) co_return absl::OkStatus();
  }
}

}  // namespace tensift::rpc
