#include "core/files/io.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "utf8_validity.h"

namespace tensift {
namespace {

constexpr std::string_view kHiddenPrefix = ".tensift-";
constexpr std::string_view kHiddenSuffix = ".part";
// The one way for a file with no name to get one.
constexpr char kOwnFiles[] = "/proc/self/fd/";

std::string ErrorText(int error) { return std::generic_category().message(error); }

std::filesystem::path HiddenIn(const std::filesystem::path& folder) {
  std::random_device random;
  return folder / absl::StrCat(kHiddenPrefix, random(), random(), kHiddenSuffix);
}

std::filesystem::path FolderOf(const std::filesystem::path& file) {
  return ("." / file).parent_path();
}

}  // namespace

absl::Status CheckRoom(std::string_view what, uint64_t needed, uint64_t present) {
  if (needed <= present) return absl::OkStatus();
  return BadFile("the file is truncated: ", what, " takes ", needed, " bytes, and only ", present,
                 " are there");
}

absl::Status StorageError(std::string_view action, int error) {
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  return Error(full ? Reason::kDiskFull : Reason::kStorageFailed, "cannot ", action, ": ",
               ErrorText(error));
}

std::string FormatPath(const std::filesystem::path& path) {
  const std::string& text = path.native();
  return utf8_range::IsStructurallyValid(text) ? absl::Utf8SafeCEscape(text)
                                               : absl::CHexEscape(text);
}

absl::Status AboutFile(const std::filesystem::path& path, const absl::Status& status) {
  return status.ok() ? status : BadFile(FormatPath(path), ": ", status.message());
}

std::filesystem::path BehindLinks(const std::filesystem::path& path) {
  std::error_code missing;
  const std::filesystem::path resolved = std::filesystem::canonical(path, missing);
  return missing ? path : resolved;
}

std::string ExtensionOf(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().native());
}

absl::Status ReadAt(const Descriptor& file, int64_t offset, void* out, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count =
        pread(file.get(), static_cast<char*>(out) + done, bytes - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return BadFile("cannot read it: ", ErrorText(errno));
    if (count == 0)
      return BadFile("the file is truncated: it ends after ", offset + done, " bytes");
    done += count;
  }
  return absl::OkStatus();
}

absl::Status WriteAt(const Descriptor& file, int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return StorageError("write it", errno);
    bytes.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<Descriptor> OpenScratchFile(const std::filesystem::path& folder) {
  const std::filesystem::path path = HiddenIn(folder);
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.is_open()) return StorageError("create it", errno);
  unlink(path.c_str());
  return file;
}

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  // Opening a named pipe would otherwise wait for a writer.
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!descriptor.is_open() || fstat(descriptor.get(), &facts) != 0) {
    return BadFile("cannot open it: ", ErrorText(errno));
  }
  if (!S_ISREG(facts.st_mode)) {
    return BadFile("it is ", S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or a device",
                   ", not a file");
  }
  return InputFile(std::move(descriptor), facts.st_size);
}

absl::Status InputFile::Read(int64_t& offset, void* out, int64_t bytes) const {
  return ReadAt(descriptor_, std::exchange(offset, offset + bytes), out, bytes);
}

absl::StatusOr<OutputFile> OutputFile::Create(const std::filesystem::path& target) {
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) return StorageError("create it", errno);
  if (replaces && !S_ISREG(old.st_mode)) {
    return Error(Reason::kStorageFailed, "cannot replace a folder, a pipe or a device");
  }
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  const int unnamed = access(kOwnFiles, F_OK) == 0
                          ? open(FolderOf(target).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)
                          : -1;
  std::filesystem::path hidden = unnamed < 0 ? HiddenIn(FolderOf(target)) : "";
  Descriptor descriptor(
      unnamed < 0 ? open(hidden.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : unnamed);
  if (!descriptor.is_open()) return StorageError("create it", errno);
  if (replaces) fchmod(descriptor.get(), mode);  // Undoes the umask, where the disk has modes.
  return OutputFile(std::move(descriptor), std::move(hidden), target);
}

bool OutputFile::IsLeftover(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.starts_with(kHiddenPrefix) && name.ends_with(kHiddenSuffix);
}

OutputFile::OutputFile(Descriptor descriptor, std::filesystem::path hidden,
                       std::filesystem::path target)
    : descriptor_(std::move(descriptor)), hidden_(std::move(hidden)), target_(std::move(target)) {}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : OutputFile(std::move(other.descriptor_), std::exchange(other.hidden_, {}),
                 std::move(other.target_)) {
  position_ = other.position_;
}

OutputFile::~OutputFile() {
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

absl::Status OutputFile::WriteAt(int64_t& offset, std::string_view bytes) {
  return tensift::WriteAt(descriptor_, std::exchange(offset, offset + std::ssize(bytes)), bytes);
}

absl::Status OutputFile::Sync() {
  return fsync(descriptor_.get()) == 0 ? absl::OkStatus() : StorageError("write it", errno);
}

absl::Status OutputFile::Commit() {
  // A network file system may report a failed write only when a descriptor is closed.
  if (close(dup(descriptor_.get())) != 0) return StorageError("write it", errno);
  if (hidden_.empty()) {  // A link cannot take the place of a file.
    hidden_ = HiddenIn(FolderOf(target_));
    const std::string own = absl::StrCat(kOwnFiles, descriptor_.get());
    if (linkat(AT_FDCWD, own.c_str(), AT_FDCWD, hidden_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return StorageError("put it in place", errno);
    }
  }
  if (rename(hidden_.c_str(), target_.c_str()) != 0) return StorageError("put it in place", errno);
  hidden_.clear();
  return absl::OkStatus();
}

absl::Status OutputFile::CommitDurably() {
  RETURN_IF_ERROR(Sync());
  RETURN_IF_ERROR(Commit());
  // Not every folder can be opened or synced, and the file is in place by now.
  fsync(Descriptor(open(FolderOf(target_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  return absl::OkStatus();
}

}  // namespace tensift
