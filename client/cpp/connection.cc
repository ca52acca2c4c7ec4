// Opening a Connection, and its calls that carry no elements.

#include "client/cpp/connection.h"

#include <utility>

#include "client/cpp/call.h"
#include "client/cpp/channel.h"
#include "core/text/address.h"
#include "proto/activity_codec.h"
#include "proto/resident_codec.h"
#include "proto/service_codec.h"

namespace tensift {
namespace {

// For the calls that name one resident tensor and answer with its description.
template <class Request>
absl::StatusOr<Resident> OnResident(auto call, auto method, Request request,
                                    const std::string& name_space, std::string_view name) {
  request.set_namespace_(name_space);
  request.set_name(name);
  ASSIGN_OR_RETURN(const auto response, call.Unary(method, request));
  return proto::Decode(response.tensor());
}

// What `entries` finds in each page of a listing.
template <class Entry>
absl::StatusOr<std::vector<Entry>> AllPages(auto call, auto method, auto request, auto entries) {
  std::vector<Entry> all;
  do {
    ASSIGN_OR_RETURN(const auto page, call.Unary(method, request));
    for (const auto& message : entries(page)) {
      ASSIGN_OR_RETURN(all.emplace_back(), absl::StatusOr<Entry>(proto::Decode(message)));
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return all;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Connection>> Connection::Open(ClientOptions options) {
  RETURN_IF_ERROR(CheckHeaders(options.headers));
  ASSIGN_OR_RETURN(std::shared_ptr<grpc::Channel> channel, OpenChannel(options));
  return std::shared_ptr<const Connection>(
      new Connection(std::move(options), std::make_unique<Channel>(std::move(channel))));
}

Connection::Connection(ClientOptions options, std::unique_ptr<Channel> channel)
    : options_(std::move(options)),
      channel_(std::move(channel)),
      pace_{IsUnixAddress(options_.address)},
      lender_(options_.tls.in_use() ? "" : options_.address) {}

Connection::~Connection() = default;

absl::StatusOr<ServerInfo> Connection::GetServerInfo(const CallOptions& options) const {
  ASSIGN_OR_RETURN(const v1::GetServerInfoResponse response,
                   Call(*this, options).Unary(&Stub::GetServerInfo, v1::GetServerInfoRequest()));
  return proto::Decode(response);
}

absl::StatusOr<std::vector<Resident>> Connection::ListTensors(std::string_view prefix,
                                                              const CallOptions& options) const {
  v1::ListTensorsRequest request;
  request.set_namespace_(options_.name_space);
  request.set_prefix(prefix);
  return AllPages<Resident>(Call(*this, options), &Stub::ListTensors, std::move(request),
                            [](const auto& page) -> auto& { return page.tensors(); });
}

absl::StatusOr<Resident> Connection::DescribeTensor(std::string_view name,
                                                    const CallOptions& options) const {
  return OnResident(Call(*this, options), &Stub::DescribeTensor, v1::DescribeTensorRequest(),
                    options_.name_space, name);
}

absl::StatusOr<Resident> Connection::DeleteTensor(std::string_view name,
                                                  std::optional<int64_t> if_version,
                                                  const CallOptions& options) const {
  v1::DeleteTensorRequest request;
  if (if_version) request.set_if_version(*if_version);
  return OnResident(Call(*this, options, Call::Kind::kWrite), &Stub::DeleteTensor,
                    std::move(request), options_.name_space, name);
}

absl::StatusOr<Resident> Connection::SaveTensor(std::string_view name,
                                                const CallOptions& options) const {
  return OnResident(Call(*this, options), &Stub::SaveTensor, v1::SaveTensorRequest(),
                    options_.name_space, name);
}

absl::StatusOr<std::vector<RequestInfo>> Connection::ListRequests(
    const CallOptions& options) const {
  return AllPages<RequestInfo>(Call(*this, options), &Stub::ListRequests, v1::ListRequestsRequest(),
                               [](const auto& page) -> auto& { return page.requests(); });
}

absl::StatusOr<RequestInfo> Connection::CancelRequest(std::string_view id,
                                                      const CallOptions& options) const {
  v1::CancelRequestRequest request;
  request.set_id(id);
  ASSIGN_OR_RETURN(const v1::CancelRequestResponse response,
                   Call(*this, options).Unary(&Stub::CancelRequest, request));
  return proto::Decode(response.request());
}

absl::StatusOr<std::vector<NamespaceInfo>> Connection::ListNamespaces(
    const CallOptions& options) const {
  return AllPages<NamespaceInfo>(Call(*this, options), &Stub::ListNamespaces,
                                 v1::ListNamespacesRequest(),
                                 [](const auto& page) -> auto& { return page.namespaces(); });
}

}  // namespace tensift
