// The calls about the server and its resident tensors, which carry no elements.

#include <string>
#include <utility>

#include "proto/resident_codec.h"
#include "proto/service_codec.h"
#include "server/rpc/handlers.h"

namespace tensift::rpc {
namespace {

constexpr int kMaxPageSize = 1000;

template <class Request>
std::string NamespaceOf(const Request& request) {
  return request.namespace_().empty() ? std::string(kDefaultNamespace) : request.namespace_();
}

// Serves a call that names one tensor and answers with its description. `act` takes the request,
// the tensor's key, and a callback for that description.
template <class Request, class Response, class Act>
Task AboutOneTensor(Call& call, store::Access access, Act act) {
  Request request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const store::Key key{NamespaceOf(request), request.name()};
  CO_RETURN_IF_ERROR(call.Permit(key.name_space, access));
  CO_RETURN_IF_ERROR(store::CheckKey(key));
  const absl::StatusOr<Resident> resident = co_await Await<absl::StatusOr<Resident>>(
      [&](runtime::Engine::Answer then) { act(request, key, std::move(then)); });
  CO_RETURN_IF_ERROR(resident.status());
  Response response;
  proto::Encode(*resident, *response.mutable_tensor());
  call.WriteLast(response);
  co_return absl::OkStatus();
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
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const std::string name_space = NamespaceOf(request);
  CO_RETURN_IF_ERROR(call.Permit(name_space, store::Access::kRead));
  if (request.page_size() < 0) {
    co_return Error(Reason::kInvalidValue, "page_size is ", request.page_size(),
                    "; it cannot be negative");
  }
  const int size =
      request.page_size() == 0 ? kMaxPageSize : std::min(request.page_size(), kMaxPageSize);

  v1::ListTensorsResponse response;
  for (const auto& [name, entry] :
       backend.engine.store().List(name_space, request.prefix(), request.page_token(), size + 1)) {
    if (response.tensors_size() == size) {
      response.set_next_page_token(response.tensors(size - 1).name());
    } else {
      proto::Encode(store::Summarize(name, entry), *response.add_tensors());
    }
  }
  call.WriteLast(response);
  co_return absl::OkStatus();
}

Task DescribeTensor(Call& call, const Backend& backend) {
  return AboutOneTensor<v1::DescribeTensorRequest, v1::DescribeTensorResponse>(
      call, store::Access::kRead,
      [&backend](const auto& /*request*/, const store::Key& key, auto then) {
        const absl::StatusOr<store::Entry> entry = backend.engine.store().Find(key);
        entry.ok() ? then(store::Summarize(key.name, *entry)) : then(entry.status());
      });
}

Task DeleteTensor(Call& call, const Backend& backend) {
  return AboutOneTensor<v1::DeleteTensorRequest, v1::DeleteTensorResponse>(
      call, store::Access::kWrite,
      [&backend](const auto& request, const store::Key& key, auto then) {
        std::optional<int64_t> if_version;
        if (request.has_if_version()) if_version = request.if_version();
        backend.engine.Delete(key, if_version, std::move(then));
      });
}

Task SaveTensor(Call& call, const Backend& backend) {
  return AboutOneTensor<v1::SaveTensorRequest, v1::SaveTensorResponse>(
      call, store::Access::kWrite,
      [&backend](const auto& /*request*/, const store::Key& key, auto then) {
        backend.engine.Save(key, std::move(then));
      });
}

}  // namespace tensift::rpc
