#include "server/store/disk/folder.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "core/base/units.h"
#include "core/files/io.h"

namespace tensift::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNumberedPrefix = "tensift-";

absl::Status SyncFolder(const fs::path& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open() && fsync(folder.get()) == 0) return absl::OkStatus();
  return StorageError("sync the folder", errno);
}

// A new folder survives a power cut only once its parent is synced.
absl::Status CreateFolder(const fs::path& path, fs::perms permissions) {
  if (access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  if (errno != ENOENT || !path.has_relative_path()) return StorageError("reach it", errno);
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  RETURN_IF_ERROR(CreateFolder(parent, permissions));
  if (mkdir(path.c_str(), static_cast<mode_t>(permissions)) != 0 && errno != EEXIST) {
    return StorageError("create it", errno);
  }
  return SyncFolder(parent);
}

}  // namespace

absl::StatusOr<NewFile> NewFile::Create(fs::path path) {
  Descriptor descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!descriptor.is_open()) return StorageError("create a file", errno);
  return NewFile(std::move(descriptor), std::move(path));
}

NewFile::NewFile(NewFile&& other) noexcept
    : descriptor_(std::move(other.descriptor_)),
      path_(std::exchange(other.path_, {})),
      started_(other.started_) {}

NewFile::~NewFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

absl::Status NewFile::Read(int64_t offset, void* out, int64_t bytes) const {
  return ReadAt(*descriptor_, offset, out, bytes);
}

absl::Status NewFile::Write(int64_t offset, std::string_view bytes) {
  return WriteAt(*descriptor_, offset, bytes);
}

void NewFile::StartWriting(int64_t end) {
  constexpr int64_t kStride = 4 * kMiB;
  const int64_t bytes = end / kStride * kStride - started_;
  if (bytes <= 0) return;
  sync_file_range(descriptor_->get(), started_, bytes, SYNC_FILE_RANGE_WRITE);
  started_ += bytes;
}

absl::Status NewFile::Finish() {
  if (fdatasync(descriptor_->get()) != 0) return StorageError("write it", errno);
  descriptor_.reset();
  return absl::OkStatus();
}

absl::StatusOr<Folder> Folder::Open(const fs::path& path, fs::perms permissions) {
  RETURN_IF_ERROR(CreateFolder(path, permissions));
  // The system releases the lock when its holder dies.
  Descriptor lock(open((path / "tensift.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock.is_open()) return StorageError("write tensift.lock in it", errno);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return StorageError("lock it", errno);
    return Error(Reason::kStorageFailed, "another server is using it");
  }
  return Folder(path, std::move(lock));
}

// No namespace has a slash, so no two tensors share the text that is hashed.
fs::path Folder::Saved(const Key& key) const {
  return path_ / absl::StrCat(Slug(key.name_space), "-", Slug(key.name), "-",
                              HashOf(absl::StrCat(key.name_space, "/", key.name)), kSavedExtension);
}

fs::path Folder::Staged(int64_t number) const {
  return path_ / absl::StrCat(kNumberedPrefix, number, ".staged");
}

fs::path Folder::Patch(int64_t version) const {
  return path_ / absl::StrCat(kNumberedPrefix, version, ".patch");
}

bool Folder::IsNumbered(const fs::path& file) {
  return file.filename().native().starts_with(kNumberedPrefix) &&
         (file.extension() == ".staged" || file.extension() == ".patch");
}

absl::StatusOr<std::vector<fs::path>> Folder::List() const {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator it(path_, error), end; !error && it != end; it.increment(error)) {
    paths.push_back(it->path());
  }
  if (error) return StorageError("list it", error.value());
  std::ranges::sort(paths);
  return paths;
}

absl::Status Folder::Sync() const { return SyncFolder(path_); }

bool IsThere(const fs::path& file) { return access(file.c_str(), F_OK) == 0; }

bool IsStillAt(const Descriptor& opened, const fs::path& path) {
  struct stat then{};
  struct stat now{};
  return fstat(opened.get(), &then) == 0 && stat(path.c_str(), &now) == 0 &&
         then.st_ino == now.st_ino;
}

absl::Status RemoveFile(const fs::path& file) {
  if (unlink(file.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return StorageError("remove " + FormatPath(file.filename()), errno);
}

absl::Status MoveFile(const fs::path& from, const fs::path& to) {
  if (struct stat old{}; stat(to.c_str(), &old) == 0) chmod(from.c_str(), old.st_mode & 0777);
  if (rename(from.c_str(), to.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return StorageError("rename " + FormatPath(from.filename()), errno);
}

absl::Status SetAside(const fs::path& file) { return MoveFile(file, AsideOf(file)); }

fs::path AsideOf(const fs::path& file) {
  for (int number = 1;; ++number) {
    fs::path aside = absl::StrCat(file.native(), ".kept-", number);
    if (!IsThere(aside)) return aside;
  }
}

std::string Slug(std::string_view text) {
  std::string slug(text.substr(0, 48));
  for (char& c : slug) c = absl::ascii_isalnum(c) ? c : '_';
  return slug;
}

std::string HashOf(std::string_view text) {
  // ThreadSanitizer cannot see how OpenSSL orders look-ups from several threads.
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, kSha256, nullptr);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size() / 2});
}

}  // namespace tensift::store
