// The calls about the server and its resident tensors, which carry no elements.

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "proto/resident_codec.h"
#include "proto/service_codec.h"
#include "server/rpc/handlers.h"

namespace tensift::rpc {
namespace {

// ReadNamespace for a request that names one tensor.
template <class Request>
Task ReadKey(Call& call, store::Access access, Request& request, store::Key& key) {
  CO_RETURN_IF_ERROR(co_await ReadNamespace(call, access, request, key.name_space));
  key.name = request.name();
  call.AddTensor(key.name);
  co_return store::CheckKey(key);
}

}  // namespace

Task GetServerInfo(Call& call, const Backend& backend) {
  v1::GetServerInfoRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  ServerInfo info = backend.engine.Info();
  info.limits = backend.limits;
  v1::GetServerInfoResponse response;
  proto::Encode(info, response);
  call.WriteLast(response);
  co_return absl::OkStatus();
}

// A page token is the last name of the page before.
Task ListTensors(Call& call, const Backend& backend) {
  v1::ListTensorsRequest request;
  std::string name_space;
  CO_RETURN_IF_ERROR(co_await ReadNamespace(call, store::Access::kRead, request, name_space));
  if (request.page_size() < 0) {
    co_return Error(Reason::kInvalidValue, "page_size is ", request.page_size(),
                    "; it cannot be negative");
  }
  const int size =
      request.page_size() == 0 ? kMaxPageSize : std::min(request.page_size(), kMaxPageSize);
  // No name is that long, so no more of either can matter.
  const store::Key prefix{name_space, request.prefix().substr(0, kMaxNameBytes + 1)};
  const std::string last = request.page_token().substr(0, kMaxNameBytes + 1);
  request = {};
  CO_RETURN_IF_ERROR(co_await BeginListing(call, backend));

  v1::ListTensorsResponse response;
  for (const auto& [name, entry] :
       backend.engine.store().List(name_space, prefix.name, last, size + 1)) {
    if (response.tensors_size() == size) {
      response.set_next_page_token(response.tensors(size - 1).name());
    } else {
      proto::Encode(store::Summarize(name, entry), *response.add_tensors());
    }
  }
  call.WriteLast(std::exchange(response, {}));
  const store::DataDir& data_dir = backend.engine.data_dir();
  co_return co_await Durable(call, data_dir, data_dir.TicketOfPrefix(prefix));
}

Task DescribeTensor(Call& call, const Backend& backend) {
  v1::DescribeTensorRequest request;
  store::Key key;
  CO_RETURN_IF_ERROR(co_await ReadKey(call, store::Access::kRead, request, key));
  const absl::StatusOr<store::Entry> entry = backend.engine.store().Find(key);
  const store::DataDir& data_dir = backend.engine.data_dir();
  CO_RETURN_IF_ERROR(co_await Durable(call, data_dir, data_dir.TicketOf(key)));
  CO_RETURN_IF_ERROR(entry.status());
  v1::DescribeTensorResponse response;
  proto::Encode(store::Summarize(key.name, *entry), *response.mutable_tensor());
  call.WriteLast(response);
  co_return absl::OkStatus();
}

Task DeleteTensor(Call& call, const Backend& backend) {
  v1::DeleteTensorRequest request;
  store::Key key;
  CO_RETURN_IF_ERROR(co_await ReadKey(call, store::Access::kWrite, request, key));
  std::optional<int64_t> if_version;
  if (request.has_if_version()) if_version = request.if_version();
  using Deleted = absl::StatusOr<store::Store::Held>;
  const Deleted deleted = co_await Await<Deleted>([&](Callback<Deleted> then) {
    const auto commit = std::bind_front(&Call::BeginToCommit, &call);
    call.Follow(runtime::BeginDelete(backend.engine.keeper().OrderFor(call.party(), key, commit),
                                     if_version, std::move(then)));
  });
  CO_RETURN_IF_ERROR(deleted.status());
  v1::DeleteTensorResponse response;
  proto::Encode(store::Summarize(key.name, **deleted), *response.mutable_tensor());
  if (request.keep()) {
    proto::Encode(backend.engine.leases().Add(key.name_space, *deleted), *response.mutable_kept());
  }
  call.WriteLast(response);
  co_return absl::OkStatus();
}

Task SaveTensor(Call& call, const Backend& backend) {
  v1::SaveTensorRequest request;
  store::Key key;
  CO_RETURN_IF_ERROR(co_await ReadKey(call, store::Access::kWrite, request, key));
  using Saved = absl::StatusOr<Resident>;
  const Saved saved = co_await Await<Saved>([&](Callback<Saved> then) {
    const auto still_wanted = std::bind_front(&Call::StillWanted, &call);
    call.Follow(runtime::BeginSave(
        backend.engine.keeper().OrderFor(call.party(), key, still_wanted), std::move(then)));
  });
  CO_RETURN_IF_ERROR(saved.status());
  v1::SaveTensorResponse response;
  proto::Encode(*saved, *response.mutable_tensor());
  call.WriteLast(response);
  co_return absl::OkStatus();
}

Task RenewLeases(Call& call, const Backend& backend) {
  v1::RenewLeasesRequest request;
  std::string name_space;
  CO_RETURN_IF_ERROR(co_await ReadNamespace(call, store::Access::kRead, request, name_space));
  for (const std::string& id : request.renew()) backend.engine.leases().Renew(name_space, id);
  for (const std::string& id : request.release()) backend.engine.leases().Release(name_space, id);
  call.WriteLast(v1::RenewLeasesResponse());
  co_return absl::OkStatus();
}

}  // namespace tensift::rpc
