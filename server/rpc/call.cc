#include "server/rpc/call.h"

#include "core/base/error.h"

namespace tensift::rpc {

Task Call::ReadRequest(Message& message) {
  const absl::StatusOr<bool> came = co_await Read(message);
  CO_RETURN_IF_ERROR(came.status());
  co_return *came ? absl::OkStatus() : Error(Reason::kInvalidProgram, "the call sent no request");
}

absl::Status Call::Permit(const std::string& name_space, store::Access access) {
  RETURN_IF_ERROR(store::CheckNamespace(name_space));
  record.name_space = name_space;
  RETURN_IF_ERROR(identity.grant.Check(name_space, access));
  return SetNamespace(name_space, /*uses_its_tensors=*/true);
}

}  // namespace tensift::rpc
