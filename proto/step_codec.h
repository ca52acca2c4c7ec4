// Steps to and from their messages. An operation's struct and its message are matched by the names
// in core/program/operations.h, so a new operation needs no code here unless it has a new kind of
// field.
#pragma once

#include "absl/status/statusor.h"
#include "core/program/program.h"
#include "tensift/v1/operations.pb.h"

namespace tensift::proto {

void Encode(const Step& step, v1::Step& message);
absl::StatusOr<Step> Decode(const v1::Step& message);

}  // namespace tensift::proto
