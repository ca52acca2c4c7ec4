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
  return {new Arena(std::move(file), *std::move(memory)), [](const Arena* arena) {
            if (!arena->is_inherited()) delete arena;
          }};
}

Arena::Arena(Descriptor file, Buffer memory)
    : file_(std::move(file)),
      memory_(std::move(memory)),
      trimmer_([this](const std::stop_token& stop) {
        while (Sleep(kTrimPeriod, stop)) Trim();
      }) {}

std::optional<Buffer> Arena::Take(int64_t bytes, Use use) {
  if (bytes > kMaxSharedBytes || is_inherited()) return std::nullopt;
  const int64_t taken = AlignedInRoom(std::max<int64_t>(bytes, 1));
  const std::lock_guard lock(mutex_);
  FreeDropped();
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
    if (!populated_.contains(page) && !Populate(page)) return std::nullopt;
  }
  blocks_[offset] = {taken, use};
  const auto give_back = [self = shared_from_this(), offset](std::byte*) {
    if (self->is_inherited()) return;
    const std::lock_guard dropping(self->mutex_);
    Block& block = self->blocks_.at(offset);
    block.is_dropped = true;
    if (!self->file_) self->Free(offset, offset + block.bytes);
  };
  return Buffer({memory_.data(offset), give_back}, bytes);
}

void Arena::HandOver(const Buffer& block, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  blocks_.at(block.data() - memory_.data()) = {AlignedInRoom(bytes), Use::kCallers};
}

void Arena::HoldBack(const Buffer& block, std::function<bool()> is_free) {
  const std::lock_guard lock(mutex_);
  blocks_.at(block.data() - memory_.data()).is_free = std::move(is_free);
}

std::optional<int64_t> Arena::OffsetOf(const Buffer& bytes) const {
  const auto offset =
      reinterpret_cast<intptr_t>(bytes.data()) - reinterpret_cast<intptr_t>(memory_.data());
  return offset >= 0 && offset < memory_.size() ? std::optional(offset) : std::nullopt;
}

// A server takes only pages that have been written. One huge page takes a tenth of the time of
// small ones, but only a range that has a page already can become one.
bool Arena::Populate(int64_t page) {
  const int64_t offset = page * kHugePageBytes;
  if (fallocate(file().get(), 0, offset, 1) != 0) return false;
  if (madvise(memory_.data(offset), kHugePageBytes, kCollapse) != 0) {
    if (fallocate(file().get(), 0, offset, kHugePageBytes) != 0) return false;
    std::fill_n(memory_.data(offset), kHugePageBytes, std::byte{0});
  }
  return populated_.insert(page).second;
}

bool Arena::IsInUse(int64_t page) const {
  const auto after = blocks_.lower_bound((page + 1) * kHugePageBytes);
  if (after == blocks_.begin()) return false;
  const auto& [start, block] = *std::prev(after);
  return start + block.bytes > page * kHugePageBytes;
}

void Arena::FreeDropped() {
  std::erase_if(blocks_,
                [](const auto& at) { return at.second.is_dropped && at.second.is_free(); });
}

void Arena::Free(int64_t start, int64_t end) const {
  start = CeilDiv(start, kPageBytes) * kPageBytes;
  end -= end % kPageBytes;
  if (start < end) madvise(memory_.data(start), end - start, MADV_REMOVE);
}

void Arena::Close() {
  if (is_inherited()) return;
  trimmer_ = {};
  const std::lock_guard lock(mutex_);
  file_.reset();
  std::erase_if(blocks_, [](const auto& at) { return at.second.is_dropped; });
  int64_t end = 0;
  for (const auto& [start, block] : blocks_) Free(std::exchange(end, start + block.bytes), start);
  Free(end, kMaxSharedBytes);
}

void Arena::Trim() {
  const std::lock_guard lock(mutex_);
  FreeDropped();
  for (const int64_t page : std::exchange(idle_, {})) {
    Free(page * kHugePageBytes, (page + 1) * kHugePageBytes);
    populated_.erase(page);
  }
  for (const int64_t page : populated_) {
    if (!IsInUse(page)) idle_.insert(page);
  }
}

}  // namespace tensift
