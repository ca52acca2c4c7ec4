#include "server/store/data_dir.h"

#include <cstdlib>
#include <functional>
#include <utility>

#include "core/files/io.h"

namespace tensift::store {

absl::Status DataDir::Start() {
  if (!is_durable() || (options_.is_default && !IsThere(path()))) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  absl::StatusOr<std::unique_ptr<Journal>> opened = Open();
  if (!opened.ok() && ReasonOf(opened.status()) == Reason::kDiskFull) {
    return Error(Reason::kDiskFull, opened.status().message(),
                 "; free some space on its disk, or move the folder to a larger one");
  }
  ASSIGN_OR_RETURN(owned_, std::move(opened));
  journal_ = owned_.get();
  return absl::OkStatus();
}

absl::StatusOr<Journal*> DataDir::JournalForWriting() {
  if (journal_) return journal();
  const std::lock_guard lock(mutex_);
  if (journal_) return journal();
  ASSIGN_OR_RETURN(std::unique_ptr<Journal> opened, Open());
  if (!opened->rows().All().empty()) {
    return Error(Reason::kStorageFailed, "another server has stored tensors in ",
                 FormatPath(path()),
                 " since this one started; restart it, or give it a --data-dir of its own");
  }
  owned_ = std::move(opened);
  return journal_ = owned_.get();
}

std::shared_ptr<SpillFile> DataDir::NewSpillFile() {
  if (!journal_) {
    const char* const chosen = std::getenv("TMPDIR");  // /tmp may be in memory.
    return std::make_shared<SpillFile>(chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp");
  }
  auto file = std::make_shared<SpillFile>(path());
  const std::lock_guard lock(spills_mutex_);
  std::erase_if(spills_, std::mem_fn(&std::weak_ptr<SpillFile>::expired));
  spills_.push_back(file);
  return file;
}

absl::Status DataDir::WithRoomFromSpills(absl::FunctionRef<absl::Status()> write) {
  absl::Status status = write();
  if (status.ok() || ReasonOf(status) != Reason::kDiskFull) return status;
  bool has_made_room = false;
  std::unique_lock lock(spills_mutex_);
  for (const std::weak_ptr<SpillFile>& weak : spills_) {
    const std::shared_ptr<SpillFile> file = weak.lock();
    if (!file || file->empty()) continue;
    file->Fail(
        Error(Reason::kDiskFull,
              "the server's disk is full, and a write needed the room "
              "that the export's scratch file took; free some space there, and export again"));
    has_made_room = true;
  }
  lock.unlock();
  return has_made_room ? write() : status;
}

Ticket DataDir::TicketOf(const Key& key) const {
  return journal_ ? journal()->syncer().TicketOf(key) : 0;
}

Ticket DataDir::TicketOfPrefix(const Key& prefix) const {
  return journal_ ? journal()->syncer().TicketOfPrefix(prefix) : 0;
}

void DataDir::WhenDurable(Ticket ticket, Syncer::Then then) const {
  if (ticket == 0) return then(absl::OkStatus());
  journal()->syncer().WhenDurable(ticket, std::move(then));
}

absl::Status DataDir::fault() const {
  return journal_ ? journal()->syncer().fault() : absl::OkStatus();
}

absl::Status DataDir::Blame(const absl::Status& status) {
  if (status.ok()) return status;
  const Reason reason =
      ReasonOf(status) == Reason::kBadFile ? Reason::kStorageFailed : ReasonOf(status);
  if (reason != Reason::kStorageFailed && reason != Reason::kDiskFull) return status;
  return Error(reason, "the server's data folder: ", status.message(),
               reason == Reason::kDiskFull
                   ? "; delete tensors, free some space there, or move --data-dir to a larger disk"
                   : "");
}

absl::StatusOr<std::unique_ptr<Journal>> DataDir::Open() const {
  using std::filesystem::perms;
  absl::StatusOr<Folder> folder =
      Folder::Open(path(), options_.is_default ? perms::owner_all : perms::all);
  if (!folder.ok() && options_.is_default) {
    return Error(ReasonOf(folder.status()), FormatPath(path()), ": ", folder.status().message(),
                 "; start tensiftd with another --listen, with --data-dir or with --in-memory");
  }
  RETURN_IF_ERROR(Within(FormatPath(path()), folder.status()));
  auto journal = Journal::Open(*std::move(folder), versions_, warn_, options_.limits);
  RETURN_IF_ERROR(Within(FormatPath(path()), journal.status()));
  return journal;
}

absl::Status InDoubt(const absl::Status& cause) {
  return Error(Reason::kOutcomeUnknown, cause.message(),
               "; the write may or may not be there once the server has been restarted");
}

absl::Status AfterFailedSync(const absl::Status& fault, bool wrote) {
  if (wrote) return InDoubt(DataDir::Blame(fault));
  return Error(Reason::kStorageFailed, DataDir::Blame(fault).message(),
               "; this call might show a write that was lost, so restart the server");
}

}  // namespace tensift::store
