#include "proto/activity_codec.h"

namespace tensift::proto {

void Encode(const RequestInfo& request, v1::RequestInfo& message) {
  message.set_id(request.id);
  message.set_caller(request.caller);
  message.set_peer(request.peer);
  message.set_namespace_(request.name_space);
  message.set_operation(request.operation);
  message.mutable_tensors()->Assign(request.tensors.begin(), request.tensors.end());
  message.set_age_millis(request.age.count());
  message.set_memory_bytes(request.memory_bytes);
  message.set_waits_for(request.waits_for);
  message.set_request_id(request.request_id);
  message.set_committed(request.committed);
}

RequestInfo Decode(const v1::RequestInfo& message) {
  return {.id = message.id(),
          .caller = message.caller(),
          .peer = message.peer(),
          .name_space = message.namespace_(),
          .operation = message.operation(),
          .tensors = {message.tensors().begin(), message.tensors().end()},
          .age = std::chrono::milliseconds(message.age_millis()),
          .memory_bytes = message.memory_bytes(),
          .waits_for = message.waits_for(),
          .request_id = message.request_id(),
          .committed = message.committed()};
}

void Encode(const NamespaceInfo& name_space, v1::NamespaceInfo& message) {
  message.set_name(name_space.name);
  message.set_tensors(name_space.tensors);
  message.set_kept_values(name_space.kept_values);
  message.set_used_bytes(name_space.used_bytes);
  message.set_limit_bytes(name_space.limit_bytes);
}

NamespaceInfo Decode(const v1::NamespaceInfo& message) {
  return {message.name(), message.tensors(), message.kept_values(), message.used_bytes(),
          message.limit_bytes()};
}

}  // namespace tensift::proto
