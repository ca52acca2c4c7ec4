// Pins for an export, which may take hours and hold all the store. They must not cost a writer any
// memory, so the pieces that writers change go to a file. If that fails, the export does, and the
// writers go on.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "core/files/descriptor.h"
#include "server/store/place.h"
#include "server/store/site.h"

namespace tensift::store {

// A file with no name, which is made at the first write and never synced. Safe on any thread.
class SpillFile {
 public:
  explicit SpillFile(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Returns where the bytes went. A failure is the file's fault from then on.
  std::optional<int64_t> Write(std::string_view bytes);
  absl::Status Read(int64_t offset, const Buffer& out) const;

  // Whether nothing has been written to it.
  bool empty() const { return size_ == 0; }

  // Gives the file's room back at once.
  void Fail(const absl::Status& cause);
  absl::Status fault() const;

 private:
  absl::Status Append(std::string_view bytes);  // Needs writing_.

  const std::filesystem::path folder_;

  std::mutex writing_;
  std::optional<Descriptor> file_;  // Set once, under writing_.
  std::atomic<int64_t> size_ = 0;   // Changed only under writing_.

  mutable std::mutex mutex_;
  absl::Status fault_;  // Guarded by mutex_.
};

// One reader's way through all of a buffer, on any device, as it was when it was pinned.
class SpillingPin {
 public:
  // `owner` lives for as long as the store has the buffer.
  SpillingPin(std::shared_ptr<Site> site, int64_t bytes, std::weak_ptr<const void> owner,
              Place& place, std::shared_ptr<SpillFile> file);

  const Place& place() const { return place_; }

  // These two are the reader's. Next needs !done(), and returns one piece in new memory.
  bool done() const { return next_ == pieces_; }
  absl::StatusOr<Buffer> Next();

  // Whether the piece must be spilled before it changes.
  bool Needs(int64_t piece);
  void Spill(int64_t piece);

  // If the tensor has been replaced or deleted, spills all that is left and lets go of its memory.
  void LeaveIfOrphaned();

 private:
  // These need mutex_.
  bool IsOnlyInMemory(int64_t piece) const;
  absl::Status CopyOut(int64_t piece, const Buffer& out) const;

  absl::StatusOr<Buffer> RoomFor(int64_t piece) const;

  const std::weak_ptr<const void> owner_;
  Place& place_;
  const std::shared_ptr<SpillFile> file_;
  const int64_t bytes_;
  const int64_t pieces_;

  std::mutex mutex_;
  std::shared_ptr<Site> site_;          // Guarded by mutex_. Null once it is not needed.
  int64_t next_ = 0;                    // Changed only under mutex_.
  std::map<int64_t, int64_t> spilled_;  // Guarded by mutex_. Where each piece is in the file.
};

struct PieceToSpill {
  std::shared_ptr<SpillingPin> pin;
  int64_t piece;
};

}  // namespace tensift::store
