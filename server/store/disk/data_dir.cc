#include "server/store/disk/data_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/files/io.h"
#include "server/store/disk/saved_file.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;

// Makes the folder's list of names durable.
absl::Status SyncFolder(const fs::path& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open() && fsync(folder.get()) == 0) return absl::OkStatus();
  return StorageError("sync the folder", errno);
}

// A new folder survives a power cut only once its parent is synced.
absl::Status CreateFolder(const fs::path& path) {
  if (access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  if (errno != ENOENT || !path.has_relative_path()) return StorageError("reach it", errno);
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  RETURN_IF_ERROR(CreateFolder(parent));
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) return StorageError("create it", errno);
  return SyncFolder(parent);
}

absl::StatusOr<std::vector<fs::path>> ListFolder(const fs::path& path) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator it(path, error), end; !error && it != end; it.increment(error)) {
    paths.push_back(it->path());
  }
  if (error) return StorageError("list it", error.value());
  std::ranges::sort(paths);
  return paths;
}

// Returns the lock, which the system releases when its holder dies.
absl::StatusOr<Descriptor> TakeOver(const fs::path& path) {
  RETURN_IF_ERROR(CreateFolder(path));
  Descriptor lock(open((path / "tensift.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock.is_open()) return StorageError("write in it", errno);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return StorageError("lock it", errno);
    return Error(Reason::kStorageFailed, "another server is using it");
  }
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, ListFolder(path));
  for (const fs::path& file : files) {
    if (OutputFile::IsLeftover(file) && unlink(file.c_str()) != 0) {
      return StorageError("remove " + FormatPath(file.filename()), errno);
    }
  }
  return lock;
}

// Gives the file, if there is one, a name that is neither loaded nor overwritten.
absl::Status SetAside(const fs::path& path) {
  for (int number = 1;; ++number) {
    const std::string aside = absl::StrCat(path.native(), ".kept-", number);
    if (access(aside.c_str(), F_OK) == 0) continue;
    if (rename(path.c_str(), aside.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
    return StorageError("set aside the unread file in its place", errno);
  }
}

std::string Label(const fs::path& folder) { return "data folder " + FormatPath(folder); }

}  // namespace

DataDir::DataDir(fs::path path, Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

absl::StatusOr<std::unique_ptr<DataDir>> DataDir::Open(const fs::path& path) {
  absl::StatusOr<Descriptor> lock = TakeOver(path);
  RETURN_IF_ERROR(Within(Label(path), lock.status()));
  return std::unique_ptr<DataDir>(new DataDir(path, *std::move(lock)));
}

absl::StatusOr<std::vector<absl::StatusOr<SavedTensor>>> DataDir::LoadAll(Allocator& allocator) {
  const absl::StatusOr<std::vector<fs::path>> files = ListFolder(path_);
  RETURN_IF_ERROR(Within(Label(path_), files.status()));
  std::vector<absl::StatusOr<SavedTensor>> loaded;
  for (const fs::path& file : *files) {
    if (file.extension() != kSavedExtension) continue;
    absl::StatusOr<SavedTensor>& saved = loaded.emplace_back(ReadSavedFile(file, allocator));
    if (saved.ok()) {
      own_files_.insert(file);
    } else {
      saved = Within(FormatPath(file), saved.status());
    }
  }
  return loaded;
}

absl::Status DataDir::Save(const SavedTensor& saved, const StillWanted& still_wanted) {
  const fs::path path = path_ / SavedFileName(saved.name_space, saved.name);
  absl::Status wanted;
  absl::Status status = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
    RETURN_IF_ERROR(WriteSavedFile(saved, file));
    RETURN_IF_ERROR(file.Sync());
    RETURN_IF_ERROR(wanted = still_wanted());
    if (!own_files_.contains(path)) RETURN_IF_ERROR(SetAside(path));
    RETURN_IF_ERROR(file.Commit());
    own_files_.insert(path);
    return SyncFolder(path_);
  }();
  if (status.ok() || !wanted.ok()) return status;
  return Error(ReasonOf(status) == Reason::kDiskFull ? Reason::kDiskFull : Reason::kStorageFailed,
               "saving ", Quoted(saved.name), ": ", status.message());
}

absl::Status DataDir::Delete(std::string_view name_space, std::string_view name) {
  const fs::path path = path_ / SavedFileName(name_space, name);
  return Within("deleting " + Quoted(name), [&]() -> absl::Status {
    if (!own_files_.contains(path)) {
      RETURN_IF_ERROR(SetAside(path));
    } else if (unlink(path.c_str()) != 0 && errno != ENOENT) {
      return StorageError("remove its file", errno);
    }
    own_files_.erase(path);
    return SyncFolder(path_);
  }());
}

}  // namespace tensift
