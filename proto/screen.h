#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/program/server_info.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace tensift::proto {

// Looks over a serialised message of `type` before it is parsed, allocating nothing, because
// parsing can make a message a hundred times larger. Refuses a field that `type` lacks, and more
// fields or list entries than `limits` allow. Returns about how many bytes parsing will add.
absl::StatusOr<int64_t> Screen(google::protobuf::io::ZeroCopyInputStream& bytes,
                               const google::protobuf::Descriptor& type, const Limits& limits);

}  // namespace tensift::proto
