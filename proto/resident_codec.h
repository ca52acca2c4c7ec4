// Descriptions of resident tensors to and from their messages.
#pragma once

#include "absl/status/statusor.h"
#include "core/program/kept.h"
#include "core/program/resident.h"
#include "tensift/v1/resident.pb.h"

namespace tensift::proto {

void Encode(const Resident& resident, v1::Resident& message);
absl::StatusOr<Resident> Decode(const v1::Resident& message);

void Encode(const Kept& kept, v1::Kept& message);
Kept Decode(const v1::Kept& message);

}  // namespace tensift::proto
