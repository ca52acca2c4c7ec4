// The data folder as files: their names, and how they come and go. docs/durability.md lists them.
// A full disk or quota is Reason::kDiskFull, and any other failure kStorageFailed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/files/descriptor.h"
#include "server/store/key.h"

namespace tensift::store {

inline constexpr std::string_view kSavedExtension = ".safetensors";

// A file that is being written. It is removed again, unless it is kept.
class NewFile {
 public:
  static absl::StatusOr<NewFile> Create(std::filesystem::path path);
  NewFile(NewFile&& other) noexcept;
  ~NewFile();

  absl::Status Read(int64_t offset, void* out, int64_t bytes) const;
  absl::Status Write(int64_t offset, std::string_view bytes);
  // Has the disk start on the bytes before `end`, which will not change again. A sync then has less
  // to wait for, and so has that of any other file.
  void StartWriting(int64_t end);
  // Waits until its bytes are on the disk, though not its name, and closes it.
  absl::Status Finish();
  void Keep() { path_.clear(); }

 private:
  NewFile(Descriptor descriptor, std::filesystem::path path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  std::optional<Descriptor> descriptor_;
  std::filesystem::path path_;  // Empty once there is nothing to remove.
  int64_t started_ = 0;
};

// Safe on any thread.
class Folder {
 public:
  // Creates the folder if need be, with `permissions` less the umask. Refused while another Folder,
  // in any process, has it open.
  static absl::StatusOr<Folder> Open(const std::filesystem::path& path,
                                     std::filesystem::perms permissions);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path Catalog() const { return path_ / "tensift.db"; }
  std::filesystem::path Witness() const { return path_ / "tensift.witness"; }
  // A tensor's file. Its name is short, free of separators, and different for different tensors
  // even where case is ignored.
  std::filesystem::path Saved(const Key& key) const;
  // Where such a file is written, and stays until the catalog names it.
  std::filesystem::path Staged(int64_t number) const;
  std::filesystem::path Patch(int64_t version) const;
  // Whether `file` has one of those last two kinds of name.
  static bool IsNumbered(const std::filesystem::path& file);

  absl::StatusOr<std::vector<std::filesystem::path>> List() const;

  // Makes the list of names durable.
  absl::Status Sync() const;

 private:
  Folder(std::filesystem::path path, Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  std::filesystem::path path_;
  Descriptor lock_;
};

bool IsThere(const std::filesystem::path& file);
// Whether `path` still names the file that was opened.
bool IsStillAt(const Descriptor& opened, const std::filesystem::path& path);

// These three pass over a file that is not there.
absl::Status RemoveFile(const std::filesystem::path& file);
// `from` takes on the permissions of a file that it replaces.
absl::Status MoveFile(const std::filesystem::path& from, const std::filesystem::path& to);
// Gives the file a name that is neither loaded nor overwritten.
absl::Status SetAside(const std::filesystem::path& file);

// That name.
std::filesystem::path AsideOf(const std::filesystem::path& file);

// Text of any length as part of a file's name: a hint for people, and a hash that tells it apart.
std::string Slug(std::string_view text);
std::string HashOf(std::string_view text);

}  // namespace tensift::store
