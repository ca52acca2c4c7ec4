// The calls that show what the server is doing, and stop it.

#include <algorithm>
#include <string>

#include "absl/strings/numbers.h"
#include "proto/activity_codec.h"
#include "server/rpc/handlers.h"

namespace tensift::rpc {
namespace {

// A call that uses no namespace's tensors is the business only of a token for all of them.
absl::Status MayMeddle(const Identity& asker, const Call& other, const RequestInfo& info,
                       store::Access access) {
  if (asker.is_named() && asker.number == other.identity.number) return absl::OkStatus();
  return asker.grant.Check(info.name_space, access);
}

}  // namespace

// A page token is the number of the last call in the page before.
Task ListRequests(Call& call, const Backend& backend) {
  v1::ListRequestsRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  uint64_t last = 0;
  if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &last)) {
    co_return Error(Reason::kInvalidValue, Quoted(request.page_token()), " is no page token");
  }
  request = {};
  CO_RETURN_IF_ERROR(co_await BeginListing(call, backend));
  v1::ListRequestsResponse response;
  for (const std::shared_ptr<Call>& other : backend.roster.After(last)) {
    RequestInfo info = other->Describe();
    if (!MayMeddle(call.identity, *other, info, store::Access::kRead).ok()) continue;
    if (response.requests_size() == kMaxPageSize) {
      response.set_next_page_token(absl::StrCat(last));
      break;
    }
    last = other->number;
    info.id = backend.roster.IdOf(*other);
    proto::Encode(info, *response.add_requests());
  }
  call.WriteLast(response);
  co_return absl::OkStatus();
}

Task CancelRequest(Call& call, const Backend& backend) {
  v1::CancelRequestRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  for (const std::shared_ptr<Call>& other : backend.roster.After(0)) {
    if (backend.roster.IdOf(*other) != request.id()) continue;
    RequestInfo info = other->Describe();
    if (!MayMeddle(call.identity, *other, info, store::Access::kRead).ok()) break;
    CO_RETURN_IF_ERROR(Within("it is another caller's request",
                              MayMeddle(call.identity, *other, info, store::Access::kWrite)));
    info.committed = other->Stop(call.identity.is_named() ? call.identity.name : call.record.peer);
    info.id = request.id();
    v1::CancelRequestResponse response;
    proto::Encode(info, *response.mutable_request());
    call.WriteLast(response);
    co_return absl::OkStatus();
  }
  co_return Error(
      Reason::kNotFound, "there is no request ", Quoted(request.id()),
      " on this server; give a whole ID as `tensift ps` shows it, or it may have ended");
}

// A page token is the last name of the page before.
Task ListNamespaces(Call& call, const Backend& backend) {
  v1::ListNamespacesRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const std::string last = request.page_token().substr(0, store::kMaxNamespaceBytes);
  request = {};
  CO_RETURN_IF_ERROR(co_await BeginListing(call, backend));
  const auto is_wanted = [&](const std::string& name) {
    return call.identity.grant.Check(name, store::Access::kRead).ok();
  };
  v1::ListNamespacesResponse response;
  for (const NamespaceInfo& info : backend.engine.Namespaces({last, kMaxPageSize + 1, is_wanted})) {
    if (response.namespaces_size() == kMaxPageSize) {
      response.set_next_page_token(response.namespaces().rbegin()->name());
    } else {
      proto::Encode(info, *response.add_namespaces());
    }
  }
  call.WriteLast(response);
  co_return absl::OkStatus();
}

}  // namespace tensift::rpc
