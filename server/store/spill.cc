#include "server/store/spill.h"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "core/files/io.h"
#include "core/program/server_info.h"

namespace tensift::store {

std::optional<int64_t> SpillFile::Write(std::string_view bytes) {
  std::unique_lock lock(writing_);
  const int64_t offset = size_;
  const absl::Status status = Append(bytes);
  lock.unlock();
  if (status.ok()) return offset;
  Fail(Within(absl::StrCat("the export's scratch file in ", FormatPath(folder_),
                           ", for what writers change meanwhile"),
              status));
  return std::nullopt;
}

absl::Status SpillFile::Append(std::string_view bytes) {
  RETURN_IF_ERROR(fault());
  if (!file_) {
    ASSIGN_OR_RETURN(Descriptor file, OpenScratchFile(folder_));
    file_.emplace(std::move(file));
  }
  return WriteAt(*file_, size_.fetch_add(std::ssize(bytes)), bytes);
}

absl::Status SpillFile::Read(int64_t offset, const Buffer& out) const {
  absl::Status read = ReadAt(*file_, offset, out.data(), out.size());
  RETURN_IF_ERROR(fault());
  if (read.ok()) return read;
  return Error(Reason::kStorageFailed, "the export's scratch file: ", read.message());
}

void SpillFile::Fail(const absl::Status& cause) {
  const std::scoped_lock lock(writing_, mutex_);
  fault_.Update(cause);
  if (file_) std::ignore = ftruncate(file_->get(), 0);
}

absl::Status SpillFile::fault() const {
  const std::lock_guard lock(mutex_);
  return fault_;
}

SpillingPin::SpillingPin(std::shared_ptr<Site> site, int64_t bytes, std::weak_ptr<const void> owner,
                         Place& place, std::shared_ptr<SpillFile> file)
    : owner_(std::move(owner)),
      place_(place),
      file_(std::move(file)),
      bytes_(bytes),
      pieces_(CeilDiv(bytes_, kChunkBytes)),
      site_(std::move(site)) {}

absl::StatusOr<Buffer> SpillingPin::Next() {
  ASSIGN_OR_RETURN(Buffer out, RoomFor(next_));
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(file_->fault());
  const auto spilled = spilled_.extract(next_);
  if (!spilled) RETURN_IF_ERROR(CopyOut(next_, out));
  if (++next_ == pieces_) site_ = nullptr;
  lock.unlock();
  if (spilled) RETURN_IF_ERROR(file_->Read(spilled.mapped(), out));
  return out;
}

bool SpillingPin::Needs(int64_t piece) {
  const std::lock_guard lock(mutex_);
  return IsOnlyInMemory(piece);
}

// The piece is written outside the mutex, so that nobody who asks about it waits for the disk. Only
// one thread spills a pin's pieces at a time, and they do not change before it returns.
void SpillingPin::Spill(int64_t piece) {
  std::unique_lock lock(mutex_);
  if (!IsOnlyInMemory(piece)) return;
  const absl::StatusOr<Buffer> copy = RoomFor(piece);
  const absl::Status copied = copy.ok() ? CopyOut(piece, *copy) : copy.status();
  if (!copied.ok()) return file_->Fail(copied);
  lock.unlock();
  const std::optional<int64_t> offset =
      file_->Write({copy->data<char>(), static_cast<size_t>(copy->size())});
  lock.lock();  // Even after a failure, which a reader that is in Next may not have seen.
  if (offset) spilled_.emplace(piece, *offset);
}

void SpillingPin::LeaveIfOrphaned() {
  if (!owner_.expired()) return;
  if (const std::lock_guard lock(mutex_); !site_) return;
  for (int64_t piece = 0; piece < pieces_; ++piece) Spill(piece);
  const std::lock_guard lock(mutex_);
  site_ = nullptr;
}

bool SpillingPin::IsOnlyInMemory(int64_t piece) const {
  return piece >= next_ && piece < pieces_ && !spilled_.contains(piece) && file_->fault().ok();
}

absl::Status SpillingPin::CopyOut(int64_t piece, const Buffer& out) const {
  const std::shared_lock still(site_->mutex);
  return place_.CanvasOf(site_->buffer)->Read(piece * kChunkBytes, out.data(), out.size());
}

absl::StatusOr<Buffer> SpillingPin::RoomFor(int64_t piece) const {
  return Heap().Allocate(std::min(kChunkBytes, bytes_ - piece * kChunkBytes));
}

}  // namespace tensift::store
