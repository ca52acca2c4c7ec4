// The SQLite database that says which tensors there are, and what each is made of: a *base*, which
// is its safetensors file or nothing, and the patches since. Small patches lie in it too.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/files/descriptor.h"
#include "core/files/io.h"
#include "server/store/disk/label.h"
#include "server/store/disk/sqlite.h"

namespace tensift::store {

struct Base {
  friend bool operator==(const Base&, const Base&) = default;

  bool has_file() const { return file != 0; }

  int64_t version = 0;    // Only later patches count.
  int64_t file = 0;       // The number under which the file was staged.
  uint32_t checksum = 0;  // The file's.
};

struct Row {
  enum class State : int64_t {
    kLive,
    kDeleted,  // Its file may still be there.
    kBehind,   // Writes to it may have been lost, so it is not served.
    kAside,    // It was not served, and another tensor has taken its name.
    kDamaged,  // It, or a part that it names, could not be read. This state is never stored.
  };

  int64_t id = 0;  // Patches name their tensor by this.
  Label label;
  std::string device;
  Base base;
  int64_t patches = 0;
  int64_t weight = 0;  // Of those patches. See WeightOf in edit.h.
  State state = State::kLive;
};

// The edits that made one version.
struct StoredPatch {
  int64_t version = 0;
  int64_t size = 0;
  uint32_t checksum = 0;
  std::optional<std::string> bytes;  // None if they are in a file.
};

struct Counters {
  // How far the ceiling is set above the last version.
  static constexpr int64_t kHeadroom = int64_t{1} << 32;

  int64_t commits = 0;
  int64_t ceiling = 0;  // No version above it has been given out.
};

// For one thread at a time, SyncLog aside. Errors are those of Database, and name the file.
class Catalog {
 public:
  // Creates it if need be. Its log is checkpointed once it has `log_pages`.
  static absl::StatusOr<Catalog> Open(const std::filesystem::path& path, int log_pages);
  static std::filesystem::path LogOf(const std::filesystem::path& path);

  absl::StatusOr<Counters> ReadCounters();
  // Gives all the rows that can be read, and returns any damage that may hide others. Of a row that
  // is kDamaged, only the id is certain.
  absl::Status ReadRows(std::vector<Row>& rows);
  // The next few of a tensor's patches after one version, and up to another.
  absl::StatusOr<std::vector<StoredPatch>> ReadPatches(int64_t id, int64_t after, int64_t last);
  // The oldest patch of each tensor that has any, as the id and the version.
  absl::StatusOr<std::vector<std::pair<int64_t, int64_t>>> ReadOldestPatches();
  absl::StatusOr<std::vector<int64_t>> ReadVersionsOfPatchFiles();

  // A change that only frees room may use that which is kept in reserve.
  enum class Aim { kStore, kFree };
  // Makes all the changes or none, and may call `changes` twice. They survive a kill at once, and a
  // power cut after SyncLog.
  absl::Status Change(Aim aim, absl::FunctionRef<absl::Status()> changes);

  // These are the changes.
  absl::Status Put(const Counters& counters);
  absl::Status Put(const Row& row);
  absl::Status Put(int64_t id, const StoredPatch& patch);
  absl::Status EraseRow(int64_t id);
  static constexpr int64_t kAll = -1;
  // Erases at most `most` patches, up to version `last`, and returns how many. Adds to `files` the
  // versions of those that have one.
  absl::StatusOr<int64_t> ErasePatches(int64_t id, int64_t last, int64_t most,
                                       std::vector<int64_t>& files);

  absl::Status SyncLog() const;

  bool needs_checkpoint() const { return database_.log_pages() >= log_pages_; }
  // Moves the log into the database, and starts it again.
  absl::Status Checkpoint();
  absl::Status CheckpointIfDue() { return needs_checkpoint() ? Checkpoint() : absl::OkStatus(); }
  // Gives a few unused pages back to the file system, if there are many.
  absl::Status Shrink();

 private:
  Catalog(Descriptor file, Database database, Descriptor log, const std::filesystem::path& path,
          int log_pages)
      : file_(std::move(file)),
        database_(std::move(database)),
        log_(std::move(log)),
        path_(path),
        label_(FormatPath(path.filename())),
        log_pages_(log_pages) {}

  absl::Status Try(Aim aim, absl::FunctionRef<absl::Status()> changes);
  absl::Status KeepReserve();

  Descriptor file_;  // Closed last: closing any descriptor drops the locks that SQLite holds.
  Database database_;
  Descriptor log_;
  std::filesystem::path path_;
  std::string label_;
  int log_pages_;
  int64_t allocated_ = 0;  // Bytes that the database's file is known to have.
};

}  // namespace tensift::store
