#include "server/store/disk/chores.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/types/span.h"
#include "core/base/error.h"
#include "core/base/overloaded.h"

namespace tensift::store {
namespace {

// Rows that one turn at the catalog erases. They fit the room that is kept for a full disk.
constexpr size_t kBatch = 16;
// Several times as many patches as writers can add between two calls of Sweep.
constexpr int kBatchesAtOnce = 1024;

}  // namespace

void Chores::Add(std::vector<Chore> chores) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(chores, std::back_inserter(added_));
}

absl::Status Chores::Do(Syncer& syncer) {
  const std::lock_guard working(working_);
  {
    const std::lock_guard lock(mutex_);
    std::ranges::move(std::exchange(added_, {}), std::back_inserter(begun_));
  }
  if (begun_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(syncer.Wait(syncer.last()));
  RETURN_IF_ERROR(MoveFiles());
  RETURN_IF_ERROR(EraseRows());
  const std::lock_guard lock(mutex_);
  for (const Chore& chore : std::exchange(begun_, {})) {
    if (const auto* sweep = std::get_if<chore::Sweep>(&chore)) sweeps_.push_back(*sweep);
  }
  moved_ = 0;
  return absl::OkStatus();
}

// They take turns, so that a long one does not keep another's files on the disk.
absl::Status Chores::Sweep() {
  std::unique_lock lock(mutex_);
  for (int batches = 0; batches < kBatchesAtOnce && !sweeps_.empty(); ++batches) {
    const chore::Sweep sweep = sweeps_.front();
    sweeps_.pop_front();
    lock.unlock();
    const absl::StatusOr<bool> is_over = EraseSomePatches(sweep);
    lock.lock();
    if (!is_over.value_or(false)) sweeps_.push_back(sweep);
    RETURN_IF_ERROR(is_over.status());
  }
  return absl::OkStatus();
}

// Each is done once: a second burial would remove the file of a successor.
absl::Status Chores::MoveFiles() {
  const Overloaded move{
      [&](const chore::Publish& staged) {
        return MoveFile(folder_.Staged(staged.number), folder_.Saved(staged.key));
      },
      [&](const chore::Bury& dead) {
        return dead.key ? RemoveFile(folder_.Saved(*dead.key)) : absl::OkStatus();
      },
      [](const chore::Discard& discard) { return RemoveFile(discard.file); },
      [](const chore::Sweep&) { return absl::OkStatus(); },
  };
  for (; moved_ < begun_.size(); ++moved_) RETURN_IF_ERROR(std::visit(move, begun_[moved_]));
  return folder_.Sync();
}

absl::Status Chores::EraseRows() {
  std::vector<int64_t> ids;
  for (const Chore& chore : begun_) {
    if (const auto* dead = std::get_if<chore::Bury>(&chore)) ids.push_back(dead->id);
  }
  for (size_t first = 0; first < ids.size(); first += kBatch) {
    const Turns<Catalog>::Turn catalog = catalog_.Take();
    RETURN_IF_ERROR(catalog->Change(Catalog::Aim::kFree, [&] {
      absl::Status status;
      for (const int64_t id : absl::MakeSpan(ids).subspan(first, kBatch)) {
        if (status.ok()) status = catalog->EraseRow(id);
      }
      return status;
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Chores::EraseSomePatches(const chore::Sweep& sweep) {
  int64_t erased = 0;
  std::vector<int64_t> files;
  Turns<Catalog>::Turn catalog = catalog_.Take();
  RETURN_IF_ERROR(catalog->Change(Catalog::Aim::kFree, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(erased, catalog->ErasePatches(sweep.id, sweep.last, kBatch, files));
    return absl::OkStatus();
  }));
  absl::Status status = catalog->CheckpointIfDue();
  catalog = nullptr;
  for (const int64_t version : files) status.Update(RemoveFile(folder_.Patch(version)));
  RETURN_IF_ERROR(status);
  return std::cmp_less(erased, kBatch);
}

}  // namespace tensift::store
