// Keeps the store and the disk in step, where no program runs. Every call may block on the disk.
// Safe on any thread.
#pragma once

#include <cstdint>
#include <optional>

#include "server/store/data_dir.h"
#include "server/store/store.h"

namespace tensift::store {

class Archive {
 public:
  Archive(Store& store, DataDir& data_dir) : store_(store), data_dir_(data_dir) {}

  // A save is Fold, and then SaveFromMemory if that gave nothing. Its claim has been granted for
  // writing. The caller must then wait for the name's ticket.
  absl::StatusOr<std::optional<Resident>> Fold(const Key& key, const StillWanted& still_wanted);
  absl::StatusOr<Resident> SaveFromMemory(const Key& key, Claim& claim,
                                          const StillWanted& still_wanted);

  // Deletes a batch, but for those that a request still uses. Returns whether more are due.
  absl::StatusOr<bool> DeleteExpired();

  // Folds a durable tensor's patches into its file, or writes that anew if it is damaged.
  absl::Status Compact(const Key& key, const StillWanted& still_wanted);

 private:
  enum class Which { kAny, kOnlyIfDurable };

  absl::StatusOr<Resident> FinishSave(const Key& key, int64_t version);
  // Gives the tensor a file, and returns the version in it.
  absl::StatusOr<int64_t> WriteFromMemory(const Key& key, Claim& claim, Which which,
                                          const StillWanted& still_wanted);
  absl::Status WriteFile(const Key& key, const Entry& entry, const StillWanted& still_wanted);

  Store& store_;
  DataDir& data_dir_;
};

}  // namespace tensift::store
