// What a call's connection and headers say about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "grpcpp/server_context.h"

namespace tensift::rpc {

// Empty if the call has none.
std::string_view Header(const grpc::CallbackServerContext& context, const char* name);
std::string_view TraceId(const grpc::CallbackServerContext& context);
// Of the client's certificate.
std::string SubjectOf(const grpc::CallbackServerContext& context);

// `peer` is the context's. The number differs between any two open connections.
uint64_t ConnectionOf(grpc::CallbackServerContext& context, std::string_view peer);
// The peer without its port.
std::string_view HostOf(std::string_view peer);

}  // namespace tensift::rpc
