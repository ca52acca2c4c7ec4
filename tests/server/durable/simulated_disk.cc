#include "tests/server/durable/simulated_disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <optional>
#include <random>
#include <sstream>
#include <utility>

#include "core/files/descriptor.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSectorBytes = 512;

struct stat StatOf(int fd) {
  struct stat status{};
  fstat(fd, &status);
  return status;
}

std::string Whole(const Moment::Bytes& bytes, size_t size) {
  std::string whole = *bytes.start;
  whole.resize(size);
  return whole;
}

// The one folder that is watched.
struct Watch {
  explicit Watch(const fs::path& path) : folder(fs::canonical(path)) {
    Look();
    for (auto& [inode, file] : now.files) file.synced = file.written = Read(inode);
    now.synced_names = names;
    now.changes.clear();
  }

  // Empty if the descriptor is of something else.
  std::string NameOf(int fd) const {
    std::error_code closed;
    const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(fd), closed);
    if (path == folder) return ".";
    return path.parent_path() == folder ? path.filename() : "";
  }

  Moment::Bytes Read(uint64_t inode) const {
    const int fd = open_files.at(inode).get();
    std::string bytes(StatOf(fd).st_size, '\0');
    if (pread(fd, bytes.data(), bytes.size(), 0) < 0) std::abort();
    const size_t size = bytes.size();
    static const std::string zeros(kSectorBytes, '\0');
    std::string_view start = bytes;
    while (start.ends_with(zeros)) start.remove_suffix(kSectorBytes);
    return {size, std::make_shared<std::string>(start)};
  }

  // Notes what has become of the names. A file that has appeared is a change of its own.
  void Look() {
    Moment::Names found;
    for (const auto& entry : fs::directory_iterator(folder)) {
      struct stat status{};
      if (stat(entry.path().c_str(), &status) != 0) continue;
      const std::string name = entry.path().filename();
      found[name] = status.st_ino;
      if (!now.files.try_emplace(status.st_ino).second) continue;
      open_files.emplace(status.st_ino, open(entry.path().c_str(), O_RDONLY));
      now.changes.push_back({{name, names[name] = status.st_ino}});
    }
    Moment::Names change;
    for (const auto& [name, inode] : names) {
      if (!found.contains(name)) change[name] = 0;
    }
    for (const auto& [name, inode] : found) {
      if (names[name] != inode) change[name] = inode;
    }
    if (!change.empty()) now.changes.push_back(std::move(change));
    names = std::move(found);
  }

  int64_t Used() const {
    int64_t bytes = 0;
    for (const auto& [name, inode] : names) bytes += StatOf(open_files.at(inode).get()).st_size;
    return bytes;
  }

  const fs::path folder;
  std::map<uint64_t, Descriptor> open_files;  // So that no inode's number is used again.
  Moment::Names names;
  Moment now;
  SimulatedDisk::BeforeSync before_sync;
  std::optional<int64_t> capacity;
  std::function<void(const Moment&)> take;
};

std::mutex watch_mutex;
std::optional<Watch> watch;  // Guarded by watch_mutex.

int Fail(int error) {
  errno = error;
  return -1;
}

// Makes a call that leaves the file at least `end` bytes long.
int64_t Change(int fd, int64_t end, const std::function<int64_t()>& call) {
  const std::lock_guard lock(watch_mutex);
  if (!watch || watch->NameOf(fd).empty()) return call();
  watch->Look();
  const int64_t growth = end - StatOf(fd).st_size;
  if (watch->capacity && growth > 0 && watch->Used() + growth > *watch->capacity)
    return Fail(ENOSPC);
  const int64_t result = call();
  if (result < 0 || !watch->take) return result;
  watch->now.files.at(StatOf(fd).st_ino).written = watch->Read(StatOf(fd).st_ino);
  watch->take(watch->now);
  return result;
}

int ChangeNames(const std::function<int64_t()>& call) {
  const std::lock_guard lock(watch_mutex);
  if (watch) watch->Look();
  if (call() != 0) return -1;
  if (watch) watch->Look();
  if (watch && watch->take) watch->take(watch->now);
  return 0;
}

int Sync(int fd) {
  std::unique_lock lock(watch_mutex);
  const std::string name = watch ? watch->NameOf(fd) : "";
  if (name.empty()) return 0;
  const SimulatedDisk::BeforeSync before = watch->before_sync;
  lock.unlock();
  if (const int verdict = before ? before(name) : 0; verdict != 0) {
    return verdict == SimulatedDisk::kSkip ? 0 : Fail(verdict);
  }
  lock.lock();
  if (!watch || !watch->take) return 0;
  watch->Look();
  if (name == ".") {
    watch->now.synced_names = watch->names;
    watch->now.changes.clear();
  } else {
    Moment::File& file = watch->now.files.at(StatOf(fd).st_ino);
    file.synced = file.written;
  }
  watch->take(watch->now);
  return 0;
}

}  // namespace

Image ReadImage(const fs::path& folder) {
  Image image;
  for (const auto& entry : fs::directory_iterator(folder)) {
    image[entry.path().filename()] =
        (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str();
  }
  return image;
}

void WriteImage(const Image& image, const fs::path& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) fs::remove(entry);
  for (const auto& [name, bytes] : image) std::ofstream(folder / name) << bytes;
}

Image Moment::AfterPowerCut(double sector_chance, double name_chance, unsigned seed) const {
  std::mt19937 random(seed);
  const auto by = [&](double chance) { return std::bernoulli_distribution(chance)(random); };
  Names names = synced_names;
  for (const Names& change : changes) {
    if (!by(name_chance)) continue;
    for (const auto& [name, inode] : change) names[name] = inode;
  }
  Image image;
  for (const auto& [name, inode] : names) {
    if (inode == 0) continue;
    const auto& [synced, written] = files.at(inode);
    const size_t size = by(sector_chance) ? written.size : synced.size;
    std::string& bytes = image[name] = Whole(synced, size);
    if (synced.start == written.start) continue;
    const std::string later = Whole(written, size);
    for (size_t at = 0; at < std::min(size, written.size); at += kSectorBytes) {
      if (by(sector_chance)) bytes.replace(at, kSectorBytes, later, at, kSectorBytes);
    }
  }
  return image;
}

SimulatedDisk::SimulatedDisk(const fs::path& folder) {
  const std::lock_guard lock(watch_mutex);
  watch.emplace(folder);
}

SimulatedDisk::~SimulatedDisk() {
  const std::lock_guard lock(watch_mutex);
  watch.reset();
}

void SimulatedDisk::set_before_sync(BeforeSync before_sync) {
  const std::lock_guard lock(watch_mutex);
  watch->before_sync = std::move(before_sync);
}

void SimulatedDisk::set_room(int64_t bytes) {
  const std::lock_guard lock(watch_mutex);
  watch->Look();
  watch->capacity = watch->Used() + bytes;
}

void SimulatedDisk::ForEachMoment(std::function<void(const Moment&)> take) {
  const std::lock_guard lock(watch_mutex);
  watch->take = std::move(take);
  watch->take(watch->now);
}

void SimulatedDisk::Mark() {
  const std::lock_guard lock(watch_mutex);
  watch->take(watch->now);
}

}  // namespace tensift

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t pwrite(int fd, const void* bytes, size_t count, off_t offset) {
  return tensift::Change(fd, offset + static_cast<off_t>(count),
                         [=] { return syscall(SYS_pwrite64, fd, bytes, count, offset); });
}
ssize_t pwrite64(int fd, const void* bytes, size_t count, off_t offset) {
  return pwrite(fd, bytes, count, offset);
}

int ftruncate(int fd, off_t size) noexcept {
  return static_cast<int>(
      tensift::Change(fd, size, [=] { return syscall(SYS_ftruncate, fd, size); }));
}
int ftruncate64(int fd, off_t size) noexcept { return ftruncate(fd, size); }

int posix_fallocate(int fd, off_t offset, off_t bytes) {
  const off_t size = offset + bytes;
  return size <= tensift::StatOf(fd).st_size || ftruncate(fd, size) == 0 ? 0 : errno;
}
int posix_fallocate64(int fd, off_t offset, off_t bytes) {
  return posix_fallocate(fd, offset, bytes);
}

int rename(const char* from, const char* to) noexcept {
  return tensift::ChangeNames([=] { return renameat(AT_FDCWD, from, AT_FDCWD, to); });
}
int unlink(const char* path) noexcept {
  return tensift::ChangeNames([=] { return unlinkat(AT_FDCWD, path, 0); });
}

int fsync(int fd) { return tensift::Sync(fd); }
int fdatasync(int fd) { return tensift::Sync(fd); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
