// Files as bytes. Errors give the cause alone, and leave it to the caller to name the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/error.h"
#include "core/files/descriptor.h"

namespace tensift {

template <class... Parts>
absl::Status BadFile(const Parts&... parts) {
  return Error(Reason::kBadFile, parts...);
}

// Refuses a file in which `what` needs more bytes than there are.
absl::Status CheckRoom(std::string_view what, uint64_t needed, uint64_t present);

// "cannot `action`: " and the text of an errno value. Reason::kDiskFull if that is a lack of room,
// and otherwise kStorageFailed.
absl::Status StorageError(std::string_view action, int error);

// A path as it may stand in a message.
std::string FormatPath(const std::filesystem::path& path);

// The same failure as Reason::kBadFile, with the file's name before it.
absl::Status AboutFile(const std::filesystem::path& path, const absl::Status& status);

// The file to replace, so that a symbolic link stays one.
std::filesystem::path BehindLinks(const std::filesystem::path& path);

// With its dot, in lower case.
std::string ExtensionOf(const std::filesystem::path& path);

// Move exactly these bytes. A failed read is Reason::kBadFile, and a failed write a StorageError.
absl::Status ReadAt(const Descriptor& file, int64_t offset, void* out, int64_t bytes);
absl::Status WriteAt(const Descriptor& file, int64_t offset, std::string_view bytes);

// A file to write and read again, which goes when it is closed. Errors are those of StorageError.
absl::StatusOr<Descriptor> OpenScratchFile(const std::filesystem::path& folder);

// A regular file, open for reading. Errors are Reason::kBadFile.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);

  int fd() const { return descriptor_.get(); }
  int64_t size() const { return size_; }

  // Reads exactly `bytes` from `offset`, which it advances.
  absl::Status Read(int64_t& offset, void* out, int64_t bytes) const;

 private:
  InputFile(Descriptor descriptor, int64_t size)
      : descriptor_(std::move(descriptor)), size_(size) {}

  Descriptor descriptor_;
  int64_t size_;
};

// A file beside its target, which it replaces on Commit and otherwise leaves alone. Until then it
// has no name, so even a killed process leaves nothing, or on a file system that cannot do that, a
// hidden one. Errors are those of StorageError.
class OutputFile {
 public:
  // Takes on the permissions of a file that is there already.
  static absl::StatusOr<OutputFile> Create(const std::filesystem::path& target);

  // Whether `path` is what an OutputFile leaves behind when its process is killed.
  static bool IsLeftover(const std::filesystem::path& path);

  OutputFile(OutputFile&& other) noexcept;
  ~OutputFile();

  absl::Status Write(std::string_view bytes) { return WriteAt(position_, bytes); }
  // Writes at `offset`, which it advances. The position of Write stays.
  absl::Status WriteAt(int64_t& offset, std::string_view bytes);
  // Waits until what was written is on the disk.
  absl::Status Sync();
  absl::Status Commit();
  // The two together, and then waits until the name is on the disk too.
  absl::Status CommitDurably();

 private:
  OutputFile(Descriptor descriptor, std::filesystem::path hidden, std::filesystem::path target);

  Descriptor descriptor_;
  std::filesystem::path hidden_;  // Empty while there is nothing to remove.
  std::filesystem::path target_;
  int64_t position_ = 0;
};

}  // namespace tensift
