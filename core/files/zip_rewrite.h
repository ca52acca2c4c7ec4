#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/files/io.h"

struct zip;

namespace tensift {

// Writes to `out` the ZIP archive `old`, or an empty one if that is null, as `change` leaves it.
// `change` must add or replace an entry. The others are copied without being unpacked.
absl::Status RewriteZip(const InputFile* old, absl::FunctionRef<absl::Status(zip*)> change,
                        OutputFile& out);

}  // namespace tensift
