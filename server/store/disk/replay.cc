#include "server/store/disk/replay.h"

#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "core/files/io.h"
#include "server/store/disk/draft.h"
#include "server/store/disk/edit.h"

namespace tensift::store {
namespace {

// Only damage is the fault of the file that is read: the canvas may fail too.
absl::Status InFile(const std::filesystem::path& file, const absl::Status& status) {
  const bool is_damage = !status.ok() && ReasonOf(status) == Reason::kBadFile;
  return is_damage ? Within(FormatPath(file.filename()), status) : status;
}

// `read` copies the patch's bytes from an offset.
absl::Status ApplyPatch(const StoredPatch& patch, int64_t tensor_bytes, Canvas& canvas,
                        absl::FunctionRef<absl::Status(int64_t, void*, int64_t)> read) {
  const auto damaged = [&] {
    return BadFile("the patch to version ", patch.version, " is damaged");
  };
  absl::crc32c_t checksum = ChecksumSeed(patch.version);
  int64_t offset = 0;
  const auto take = [&](void* out, int64_t bytes) -> absl::Status {
    if (bytes > patch.size - offset) return damaged();
    RETURN_IF_ERROR(read(std::exchange(offset, offset + bytes), out, bytes));
    checksum = absl::ExtendCrc32c(checksum, {static_cast<char*>(out), static_cast<size_t>(bytes)});
    return absl::OkStatus();
  };
  while (offset < patch.size) {
    ASSIGN_OR_RETURN(const Edit edit, DecodeEdit(take, tensor_bytes));
    RETURN_IF_ERROR(Apply(edit, canvas));
  }
  return static_cast<uint32_t>(checksum) == patch.checksum ? absl::OkStatus() : damaged();
}

absl::Status ApplyFromCatalog(const StoredPatch& patch, int64_t tensor_bytes, Canvas& canvas) {
  return ApplyPatch(patch, tensor_bytes, canvas, [&](int64_t offset, void* out, int64_t bytes) {
    if (bytes > std::ssize(*patch.bytes) - offset) return BadFile("a patch is cut short");
    std::memcpy(out, patch.bytes->data() + offset, bytes);
    return absl::OkStatus();
  });
}

absl::Status ApplyFromFile(const std::filesystem::path& path, const StoredPatch& patch,
                           int64_t tensor_bytes, Canvas& canvas) {
  ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  return ApplyPatch(patch, tensor_bytes, canvas, [&](int64_t offset, void* out, int64_t bytes) {
    return file.Read(offset, out, bytes);
  });
}

}  // namespace

absl::StatusOr<std::optional<SavedFile>> OpenBase(const Folder& folder, const Row& row) {
  if (!row.base.has_file()) return std::nullopt;
  std::filesystem::path path = folder.Staged(row.base.file);
  if (!IsThere(path)) path = folder.Saved(row.label.key);
  absl::StatusOr<SavedFile> file = SavedFile::Open(path);
  RETURN_IF_ERROR(InFile(path, file.status()));
  if (file->checksum() != row.base.checksum || file->label().bytes() > row.label.bytes()) {
    return InFile(path, BadFile("it is not the file that the catalog names; it says that it has "
                                "version ",
                                file->label().version, ", and that one had ", row.base.version));
  }
  return *std::move(file);
}

absl::Status Replay(const Folder& folder, Turns<Catalog>& catalog, const Row& row,
                    const std::optional<SavedFile>& base, Canvas& canvas) {
  if (base) RETURN_IF_ERROR(InFile(folder.Saved(row.label.key), base->CopyTo(canvas)));
  const int64_t bytes = row.label.bytes();
  int64_t version = row.base.version;
  for (int64_t found = 0; found < row.patches;) {
    ASSIGN_OR_RETURN(const std::vector<StoredPatch> patches,
                     catalog.Take()->ReadPatches(row.id, version, row.label.version));
    if (patches.empty()) {
      return InFile(folder.Catalog(),
                    BadFile("it has only ", found, " of ", row.patches, " patches"));
    }
    for (const StoredPatch& patch : patches) {
      const auto path = patch.bytes ? folder.Catalog() : folder.Patch(patch.version);
      RETURN_IF_ERROR(InFile(path, patch.bytes ? ApplyFromCatalog(patch, bytes, canvas)
                                               : ApplyFromFile(path, patch, bytes, canvas)));
    }
    found += std::ssize(patches);
    version = patches.back().version;
  }
  return absl::OkStatus();
}

}  // namespace tensift::store
