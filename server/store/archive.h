// Keeps the store and the disk in step. Every call may block, on the disk or on a name, and only
// one may run at a time: that is what orders a save and a delete of one tensor.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "server/store/disk/data_dir.h"
#include "server/store/store.h"

namespace tensift::store {

class Archive {
 public:
  using Warn = std::function<void(std::string_view message)>;

  // Tensors load onto `host`, whose memory `allocator` hands out.
  Archive(Store& store, Place& host, Allocator& allocator, Warn warn)
      : store_(store), host_(host), allocator_(allocator), warn_(std::move(warn)) {}

  // These two warn of a damaged file and go on. They fail if the tensors do not fit, since serving
  // without some would look like losing them. An import never replaces a restored tensor.
  absl::Status Restore(const std::filesystem::path& data_dir);
  absl::Status Import(const std::filesystem::path& import_dir);

  // These two ask `still_wanted` after their last wait, and change nothing if it refuses.
  absl::StatusOr<Resident> Save(const Key& key, const StillWanted& still_wanted);
  absl::StatusOr<Store::Held> Delete(const Key& key, std::optional<int64_t> if_version,
                                     const StillWanted& still_wanted);

  void DeleteExpired();

  // Tries each saved tensor that has changed, and returns the first failure.
  absl::Status SaveChanged();

 private:
  absl::Status Add(const Key& key, Entry entry);
  absl::Status WarnIfDamaged(const absl::Status& status);
  absl::StatusOr<Entry> Snapshot(const Key& key, const StillWanted& still_wanted);
  absl::Status DeleteFile(const Key& key, Claim& claim);

  Store& store_;
  Place& host_;
  Allocator& allocator_;
  const Warn warn_;
  std::unique_ptr<DataDir> folder_;  // Null until Restore.
};

}  // namespace tensift::store
