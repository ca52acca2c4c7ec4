// From what the engine is about to write to what the disk records. Both functions work through
// about 1 MiB at a time, so they need no second copy of a tensor. They change no buffer.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/ops/context.h"
#include "server/ops/value.h"
#include "server/store/disk/edit.h"

namespace tensift::store {

// Computes the formula's elements, and gives them to `take` in order.
absl::Status ForEachPiece(ops::Context& context, const ops::Formula& formula,
                          absl::FunctionRef<absl::Status(std::string_view)> take);

// Gives `take` edits that together do what the patch will. `region` says where that lies in its
// tensor.
absl::Status ForEachEdit(ops::Context& context, const Layout& region, const ops::Patch& patch,
                         absl::FunctionRef<absl::Status(const Edit&)> take);

}  // namespace tensift::store
