// One version of a tensor on its way to the disk. Nothing of it counts until the journal commits
// it, and a draft that is dropped before then leaves nothing behind.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/status/statusor.h"
#include "core/base/units.h"
#include "server/store/disk/catalog.h"
#include "server/store/disk/edit.h"
#include "server/store/disk/folder.h"
#include "server/store/disk/saved_file.h"

namespace tensift::store {

// That of finding and checking a patch, however small. See WeightOf in edit.h.
inline constexpr int64_t kPatchWeight = 4 * kKiB;

class Draft {
 public:
  enum class Form {
    kEdits,       // A patch to the version before.
    kOverwrite,   // All the elements, as such a patch.
    kFirstPatch,  // All the elements, as a patch to no base.
    kFile,        // All the elements, as a new base.
  };

  // A patch past `inline_bytes` goes to a file of its own. So does a base, staged as `number`.
  Draft(const Folder& folder, Label label, std::string device, Form form, int64_t number,
        int64_t inline_bytes);

  const Label& label() const { return label_; }

  // Unless the form is kEdits, give it all the elements in order. Then give it any edits.
  absl::Status Append(std::string_view elements);
  absl::Status Add(const Edit& edit);
  // Syncs its file, if it has one, though not the file's name.
  absl::Status Finish();

  // The rest is for a finished draft.
  bool has_file() const { return base_file_ || patch_file_; }
  // The tensor's row once it follows `before`, which only kFirstPatch and kFile can do without.
  Row RowAfter(const std::optional<Row>& before) const;
  // Null if it has none to store.
  const StoredPatch* patch() const { return patch_.size > 0 ? &patch_ : nullptr; }
  void Keep();

 private:
  absl::Status OpenBase();
  absl::Status Encode(const Edit& edit);

  const Folder* folder_;
  Label label_;
  std::string device_;
  Form form_;
  int64_t number_;
  int64_t inline_bytes_;

  std::string elements_;  // With kOverwrite and kFirstPatch.
  std::optional<NewSavedFile> base_file_;
  uint32_t base_checksum_ = 0;
  StoredPatch patch_;
  std::optional<NewFile> patch_file_;
  std::string unwritten_;  // Of the patch.
  absl::crc32c_t patch_checksum_;
  int64_t weight_ = 0;
};

// What a patch's checksum starts from, so that it does not pass for that of another version.
inline absl::crc32c_t ChecksumSeed(int64_t version) {
  return absl::ComputeCrc32c({reinterpret_cast<const char*>(&version), sizeof version});
}

}  // namespace tensift::store
