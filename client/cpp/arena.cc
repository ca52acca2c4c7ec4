#include "client/cpp/arena.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "client/cpp/retry.h"
#include "core/base/machine.h"
#include "core/files/shared_memory.h"
#include "core/program/sharing.h"

namespace tensift {
namespace {

constexpr std::chrono::seconds kTrimPeriod(5);
constexpr int kCollapse = 25;  // MADV_COLLAPSE, since Linux 6.1.

int64_t MostInTransit() {
  static const int64_t most = SpareMemory() / 4;
  return most;
}

}  // namespace

std::shared_ptr<Arena> Arena::Create() {
  if (!MayShareMemory()) return nullptr;
  Descriptor file(memfd_create("tensift", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (ftruncate(file.get(), kMaxSharedBytes) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
    return nullptr;
  }
  std::optional<Buffer> memory = MapShared(file.get(), kMaxSharedBytes);
  if (!memory) return nullptr;
  return std::shared_ptr<Arena>(new Arena(std::move(file), *std::move(memory)));
}

Arena::Arena(Descriptor file, Buffer memory)
    : file_(std::move(file)),
      memory_(std::move(memory)),
      trimmer_([this](const std::stop_token& stop) {
        while (Sleep(kTrimPeriod, stop)) Trim();
      }) {}

std::optional<Buffer> Arena::Take(int64_t bytes, Use use) {
  if (bytes > kMaxSharedBytes) return std::nullopt;
  const int64_t taken = AlignedInRoom(std::max<int64_t>(bytes, 1));
  const std::lock_guard lock(mutex_);
  int64_t offset = 0;
  int64_t in_transit = bytes;
  for (const auto& [start, block] : blocks_) {
    if (start < offset + taken) offset = start + block.bytes;
    if (block.use == Use::kTransit) in_transit += block.bytes;
  }
  if (offset + taken > kMaxSharedBytes) return std::nullopt;
  if (use == Use::kTransit && in_transit > MostInTransit()) return std::nullopt;

  for (int64_t page = offset / kHugePageBytes; page * kHugePageBytes < offset + taken; ++page) {
    idle_.erase(page);
    if (populated_.insert(page).second && !Populate(page)) return std::nullopt;
  }
  blocks_[offset] = {taken, use};
  const auto give_back = [self = shared_from_this(), offset](std::byte*) {
    const std::lock_guard freeing(self->mutex_);
    self->blocks_.erase(offset);
  };
  return Buffer({memory_.data(offset), give_back}, bytes);
}

void Arena::HandOver(const Buffer& block, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  blocks_.at(block.data() - memory_.data()) = {AlignedInRoom(bytes), Use::kCallers};
}

std::optional<int64_t> Arena::OffsetOf(const Buffer& bytes) const {
  const auto offset =
      reinterpret_cast<intptr_t>(bytes.data()) - reinterpret_cast<intptr_t>(memory_.data());
  return offset >= 0 && offset < memory_.size() ? std::optional(offset) : std::nullopt;
}

// The pages then count against this process's limits, and not the server's. One huge page takes a
// tenth of the time of small ones, but only a range that has a page already can become one.
bool Arena::Populate(int64_t page) const {
  const int64_t offset = page * kHugePageBytes;
  if (fallocate(file_.get(), 0, offset, 1) != 0) return false;
  return madvise(memory_.data(offset), kHugePageBytes, kCollapse) == 0 ||
         fallocate(file_.get(), 0, offset, kHugePageBytes) == 0;
}

bool Arena::IsInUse(int64_t page) const {
  const auto after = blocks_.lower_bound((page + 1) * kHugePageBytes);
  if (after == blocks_.begin()) return false;
  const auto& [start, block] = *std::prev(after);
  return start + block.bytes > page * kHugePageBytes;
}

void Arena::Trim() {
  const std::lock_guard lock(mutex_);
  for (const int64_t page : std::exchange(idle_, {})) {
    madvise(memory_.data(page * kHugePageBytes), kHugePageBytes, MADV_REMOVE);
    populated_.erase(page);
  }
  for (const int64_t page : populated_) {
    if (!IsInUse(page)) idle_.insert(page);
  }
}

}  // namespace tensift
