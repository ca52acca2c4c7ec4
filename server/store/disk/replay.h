// Making a tensor again from what the disk has: its base, and then its patches in order.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "server/store/disk/canvas.h"
#include "server/store/disk/catalog.h"
#include "server/store/disk/folder.h"
#include "server/store/disk/saved_file.h"
#include "server/store/disk/turns.h"

namespace tensift::store {

// The file that the row names, staged or not; nothing if it names none. No file may be renamed
// meanwhile.
absl::StatusOr<std::optional<SavedFile>> OpenBase(const Folder& folder, const Row& row);

// Gives the canvas the row's version. Damage, and any part that is missing, is Reason::kBadFile and
// names the file. The canvas is then of no use.
absl::Status Replay(const Folder& folder, Turns<Catalog>& catalog, const Row& row,
                    const std::optional<SavedFile>& base, Canvas& canvas);

}  // namespace tensift::store
