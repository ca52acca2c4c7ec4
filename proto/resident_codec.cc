#include "proto/resident_codec.h"

#include "core/base/error.h"
#include "proto/tensor_codec.h"

namespace tensift::proto {

void Encode(const Resident& resident, v1::Resident& message) {
  message.set_name(resident.name);
  message.set_version(resident.version);
  message.set_dtype(Encode(resident.dtype));
  message.mutable_shape()->Assign(resident.shape.begin(), resident.shape.end());
  message.set_device(resident.device);
  message.set_size_bytes(resident.size_bytes);
  if (resident.ttl) message.set_ttl_millis(resident.ttl->count());
  message.set_saved_version(resident.saved_version);
}

absl::StatusOr<Resident> Decode(const v1::Resident& message) {
  RETURN_IF_ERROR(CheckShape(message.shape()));
  Resident resident{.name = message.name(),
                    .version = message.version(),
                    .shape = {message.shape().begin(), message.shape().end()},
                    .device = message.device(),
                    .size_bytes = message.size_bytes(),
                    .saved_version = message.saved_version()};
  ASSIGN_OR_RETURN(resident.dtype, DecodeDType(message.dtype()));
  if (message.has_ttl_millis()) resident.ttl = std::chrono::milliseconds(message.ttl_millis());
  return resident;
}

void Encode(const Kept& kept, v1::Kept& message) {
  message.set_id(kept.id);
  message.set_lease_millis(kept.lease.count());
}

Kept Decode(const v1::Kept& message) {
  return {message.id(), std::chrono::milliseconds(message.lease_millis())};
}

}  // namespace tensift::proto
