// Where a server keeps its tensors, if anywhere, and what a reply must wait for.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/store/disk/journal.h"
#include "server/store/spill.h"

namespace tensift::store {

struct DataDirOptions {
  std::filesystem::path path;  // Empty for a server that keeps its tensors in memory only.
  // A folder that nobody asked for is private, and is made only at the first write.
  bool is_default = false;
  JournalLimits limits;
};

// Safe on any thread.
class DataDir {
 public:
  DataDir(DataDirOptions options, Versions& versions, Warn warn)
      : options_(std::move(options)), versions_(versions), warn_(std::move(warn)) {}

  const std::filesystem::path& path() const { return options_.path; }
  bool is_default() const { return options_.is_default; }
  bool is_durable() const { return !path().empty(); }

  // Opens the folder, unless it is a default one that is not there. Call it before any request.
  absl::Status Start();
  // Null until the folder is open.
  Journal* journal() const { return journal_; }
  // Makes the folder if need be.
  absl::StatusOr<Journal*> JournalForWriting();

  // As the Syncer's. With no folder, nothing is ever to be waited for.
  Ticket TicketOf(const Key& key) const;
  Ticket TicketOfPrefix(const Key& prefix) const;
  void WhenDurable(Ticket ticket, Syncer::Then then) const;
  absl::Status fault() const;

  // In the folder if that is open, and otherwise in the system's one for temporary files.
  std::shared_ptr<SpillFile> NewSpillFile();
  // Runs `write`. If that finds the disk full, the spill files fail to make room, and it runs
  // again.
  absl::Status WithRoomFromSpills(absl::FunctionRef<absl::Status()> write);

  int64_t damaged_tensors() const { return journal_ ? journal()->rows().withheld() : 0; }

  // A failure of the disk as a caller should hear of it.
  static absl::Status Blame(const absl::Status& status);

 private:
  absl::StatusOr<std::unique_ptr<Journal>> Open() const;

  const DataDirOptions options_;
  Versions& versions_;
  const Warn warn_;

  std::mutex mutex_;
  std::unique_ptr<Journal> owned_;  // Guarded by mutex_.
  std::atomic<Journal*> journal_ = nullptr;

  std::mutex spills_mutex_;
  std::vector<std::weak_ptr<SpillFile>> spills_;  // Guarded by spills_mutex_. Those in the folder.
};

// The answer to a write that has been made, and that `cause` keeps from being certain.
absl::Status InDoubt(const absl::Status& cause);
// The answer to a call that waited for a sync in vain.
absl::Status AfterFailedSync(const absl::Status& fault, bool wrote);

}  // namespace tensift::store
