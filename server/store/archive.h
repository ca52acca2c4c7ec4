// Keeps the store and the disk in step, where no program runs. Every call may block, on the disk or
// on a name. Safe on any thread.
#pragma once

#include <cstdint>
#include <optional>

#include "server/store/data_dir.h"
#include "server/store/store.h"

namespace tensift::store {

class Archive {
 public:
  Archive(Store& store, DataDir& data_dir) : store_(store), data_dir_(data_dir) {}

  // These two ask `still_wanted` after their last wait, and change nothing if it refuses. The
  // caller must then wait for the name's ticket.
  absl::StatusOr<Resident> Save(const Key& key, const StillWanted& still_wanted);
  absl::StatusOr<Store::Held> Delete(const Key& key, std::optional<int64_t> if_version,
                                     const StillWanted& still_wanted);

  // Deletes a batch, but for those that a request still uses. Returns whether more are due.
  absl::StatusOr<bool> DeleteExpired();

  // Folds a durable tensor's patches into its file, or writes that anew if it is damaged.
  absl::Status Compact(const Key& key, const StillWanted& still_wanted);

 private:
  enum class Which { kAny, kOnlyIfDurable };

  // Gives the tensor a file, and returns the version in it.
  absl::StatusOr<int64_t> WriteFromMemory(const Key& key, Which which,
                                          const StillWanted& still_wanted);
  absl::Status WriteFile(const Key& key, const Entry& entry, const StillWanted& still_wanted);

  Store& store_;
  DataDir& data_dir_;
};

}  // namespace tensift::store
