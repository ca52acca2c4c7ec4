#include "server/store/disk/witness.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include "absl/crc/crc32c.h"
#include "core/files/io.h"

namespace tensift::store {
namespace {

constexpr int64_t kSlots = 4096;

int64_t SlotOf(const Key& key) {
  const absl::crc32c_t hash = absl::ComputeCrc32c(absl::StrCat(key.name_space, "/", key.name));
  return static_cast<uint32_t>(hash) % kSlots;
}

}  // namespace

Witness::Witness(Descriptor file) : file_(std::move(file)), slots_(kSlots) {}

absl::StatusOr<Witness> Witness::Open(const std::filesystem::path& path) {
  Witness witness(Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)));
  if (!witness.file_.is_open()) return StorageError("open it", errno);
  constexpr int64_t kBytes = kSlots * sizeof(Slot);
  // With its blocks in hand, a note needs no room.
  if (const int error = posix_fallocate(witness.file_.get(), 0, kBytes); error != 0) {
    return StorageError("write it", error);
  }
  RETURN_IF_ERROR(ReadAt(witness.file_, 0, witness.slots_.data(), kBytes));
  return witness;
}

int64_t Witness::LastCommitOf(const Key& key) const { return slots_[SlotOf(key)].commit(); }

int64_t Witness::last_commit() const {
  return std::ranges::max(slots_, {}, &Slot::commit).commit();
}

void Witness::Note(const Key& key, int64_t commit) {
  const Slot slot{commit, commit ^ Slot::kPattern};
  WriteAt(file_, SlotOf(key) * static_cast<int64_t>(sizeof slot),
          {reinterpret_cast<const char*>(&slot), sizeof slot})
      .IgnoreError();
}

absl::Status Witness::Clear() {
  slots_.assign(kSlots, {});
  RETURN_IF_ERROR(WriteAt(file_, 0, std::string(kSlots * sizeof(Slot), '\0')));
  return fdatasync(file_.get()) == 0 ? absl::OkStatus() : StorageError("write it", errno);
}

}  // namespace tensift::store
