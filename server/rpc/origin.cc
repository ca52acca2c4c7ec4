#include "server/rpc/origin.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "grpc/grpc_security.h"

namespace tensift::rpc {

std::string_view Header(const grpc::CallbackServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

// A W3C traceparent is VERSION-TRACE-PARENT-FLAGS, in hexadecimal.
std::string_view TraceId(const grpc::CallbackServerContext& context) {
  const std::string_view traceparent = Header(context, "traceparent");
  if (traceparent.size() < 55 || traceparent[2] != '-' || traceparent[35] != '-') return {};
  const std::string_view id = traceparent.substr(3, 32);
  return std::ranges::all_of(id, absl::ascii_isxdigit) ? id : "";
}

// A certificate may leave its subject empty, and have only alternative names.
std::string SubjectOf(const grpc::CallbackServerContext& context) {
  constexpr size_t kMaxBytes = 256;
  const std::shared_ptr<const grpc::AuthContext> security = context.auth_context();
  for (const char* property : {GRPC_X509_SUBJECT_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
    for (const grpc::string_ref& value : security->FindPropertyValues(property)) {
      if (!value.empty())
        return absl::CHexEscape({value.data(), std::min(value.size(), kMaxBytes)});
    }
  }
  return "";
}

// The clients of a Unix socket have no addresses, but gRPC keeps a security context for each.
uint64_t ConnectionOf(grpc::CallbackServerContext& context, std::string_view peer) {
  if (!peer.starts_with("unix")) return absl::HashOf(peer);
  grpc_auth_context* const security = grpc_call_auth_context(context.c_call());
  const uint64_t number = absl::HashOf(security);
  grpc_auth_context_release(security);
  return number;
}

std::string_view HostOf(std::string_view peer) { return peer.substr(0, peer.rfind(':')); }

}  // namespace tensift::rpc
