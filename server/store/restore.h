// Fills the store at a start, before any request. Both functions warn of what is damaged, and go
// on.
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "server/store/data_dir.h"
#include "server/store/store.h"

namespace tensift::store {

// Loads each durable tensor onto the one of `places` that it was on, or else onto the first, which
// is the CPU. Fails if they do not fit, since serving without some would look like losing them.
absl::Status Restore(Journal& journal, Store& store, absl::Span<Place* const> places,
                     Allocator& host, const Warn& warn);

// Loads the folder's files onto `cpu`, but for the names that `journal`, if any, has. Fails if they
// do not fit an empty store. Beside durable tensors it only warns: they may have taken the room of
// imports that were deleted, and only a running server can make room again.
absl::Status Import(const std::filesystem::path& import_dir, const Journal* journal, Store& store,
                    Place& cpu, Allocator& host, const Warn& warn);

}  // namespace tensift::store
