#include "server/store/disk/catalog.h"

#include <fcntl.h>

#include <cerrno>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/units.h"
#include "core/files/io.h"
#include "server/store/disk/folder.h"
#include "server/store/disk/saved_file.h"

namespace tensift::store {
namespace {

using Columns = Database::Columns;

constexpr int64_t kPageBytes = 4 * kKiB;
// The log always has this much room, and the database has room for all that the log holds, in
// steps of this size. So on a full disk a delete can empty the log, and then use it.
constexpr int kReserveBytes = 256 * kKiB;

// With NORMAL, SQLite makes every sync that FULL does but the one after a commit. That is SyncLog.
constexpr char kSettings[] = R"(
  PRAGMA locking_mode = EXCLUSIVE;
  PRAGMA synchronous = NORMAL;
  PRAGMA secure_delete = OFF;
  PRAGMA cell_size_check = ON;
  PRAGMA temp_store = MEMORY;
  PRAGMA journal_size_limit = 8388608;
)";

constexpr char kSchema[] = R"(
  PRAGMA page_size = 4096;
  PRAGMA auto_vacuum = INCREMENTAL;
  PRAGMA journal_mode = WAL;
  BEGIN;
  CREATE TABLE counters (commits INTEGER, ceiling INTEGER);
  INSERT INTO counters VALUES (0, 0);
  CREATE TABLE tensors (
    id INTEGER PRIMARY KEY, namespace TEXT, name TEXT, version INTEGER, dtype TEXT, shape TEXT,
    expiry_unix_ms INTEGER, device TEXT, base_version INTEGER, file INTEGER, file_crc32c INTEGER,
    patches INTEGER, weight INTEGER, state INTEGER, crc32c INTEGER);
  CREATE TABLE patches (tensor INTEGER, version INTEGER, size INTEGER, crc32c INTEGER, edits BLOB);
  CREATE UNIQUE INDEX patches_in_order ON patches (tensor, version);
  PRAGMA user_version = 2;
  COMMIT;
)";
static_assert(kFormat == 2, "The schema and Checkpoint spell it out.");

std::optional<int64_t> ExpiryOf(const Label& label) {
  if (!label.expiry) return std::nullopt;
  return label.expiry->time_since_epoch().count();
}

// An operator may set a row that is behind live again, so those two states count as one.
int64_t ChecksumOf(const Row& row) {
  const Label& label = row.label;
  const Row::State state = row.state == Row::State::kBehind ? Row::State::kLive : row.state;
  return static_cast<uint32_t>(absl::ComputeCrc32c(absl::StrJoin(
      std::tuple(row.id, label.key.name_space, label.key.name, label.version, label.dtype,
                 absl::StrJoin(label.shape, ","), ExpiryOf(label).value_or(-1), row.device,
                 row.base.version, row.base.file, row.base.checksum, row.patches, row.weight,
                 static_cast<int64_t>(state)),
      "\n")));
}

Row RowOf(const Columns& columns) {
  Row row{
      .id = columns.Integer(0),
      .label = {{std::string(columns.Bytes(1)), std::string(columns.Bytes(2))}, columns.Integer(3)},
      .device = std::string(columns.Bytes(7)),
      .base = {columns.Integer(8), columns.Integer(9), static_cast<uint32_t>(columns.Integer(10))},
      .patches = columns.Integer(11),
      .weight = columns.Integer(12),
      .state = Row::State{columns.Integer(13)}};
  const std::optional<DType> dtype = ParseDType(columns.Bytes(4));
  bool is_sound = dtype.has_value();
  row.label.dtype = dtype.value_or(DType::kBool);
  for (const std::string_view size : absl::StrSplit(columns.Bytes(5), ',', absl::SkipEmpty())) {
    is_sound &= absl::SimpleAtoi(size, &row.label.shape.emplace_back());
  }
  if (const auto expiry = columns.IntegerOrNull(6)) {
    row.label.expiry.emplace(std::chrono::milliseconds(*expiry));
  }
  if (is_sound && ChecksumOf(row) == columns.Integer(14)) return row;
  return {.id = row.id, .label = {std::move(row.label.key)}, .state = Row::State::kDamaged};
}

absl::StatusOr<Database> OpenWithSchema(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(Database database, Database::Open(path));
  database.GrowInSteps(kReserveBytes);
  RETURN_IF_ERROR(database.Script(kSettings));
  ASSIGN_OR_RETURN(const int64_t format, database.Number("PRAGMA user_version"));
  if (format == 0) {
    RETURN_IF_ERROR(database.Script(kSchema));
  } else if (format != kFormat) {
    return BadFile("it is in format ", format, ", and this server reads format ", kFormat,
                   format > kFormat ? "; a newer tensiftd wrote it" : "");
  }
  return database;
}

}  // namespace

absl::StatusOr<Catalog> Catalog::Open(const std::filesystem::path& path, int log_pages) {
  const std::string label = FormatPath(path.filename());
  // First, since SQLite would settle for reading a file that it may not write.
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644));
  if (!file.is_open()) return Within(label, StorageError("open it", errno));
  absl::StatusOr<Database> database = OpenWithSchema(path);
  RETURN_IF_ERROR(Within(label, database.status()));
  Descriptor log(open(LogOf(path).c_str(), O_RDWR | O_CLOEXEC));
  if (!log.is_open()) return Within(label, StorageError("open its log", errno));
  // This may fail: a disk that is full already must not stop a start.
  posix_fallocate(log.get(), 0, kReserveBytes);
  return Catalog(std::move(file), *std::move(database), std::move(log), path, log_pages);
}

std::filesystem::path Catalog::LogOf(const std::filesystem::path& path) {
  return path.native() + "-wal";
}

absl::StatusOr<Counters> Catalog::ReadCounters() {
  std::optional<Counters> counters;
  const auto take = [&](const Columns& row) { counters = {row.Integer(0), row.Integer(1)}; };
  RETURN_IF_ERROR(Within(label_, database_.Run("SELECT * FROM counters", {}, take)));
  if (!counters) return BadFile(label_, ": it is damaged: it has no counters");
  return *counters;
}

absl::Status Catalog::ReadRows(std::vector<Row>& rows) {
  absl::Status damage;
  const auto take = [&](const Columns& columns) { rows.push_back(RowOf(columns)); };
  const absl::Status read = database_.Run("SELECT * FROM tensors", {}, take);
  // Damage can also hide rows from a query.
  const auto judge = [&](const Columns& verdict) {
    if (verdict.Bytes(0) == "ok") return;
    damage.Update(BadFile("its list of tensors is damaged: ", Quoted(verdict.Bytes(0))));
  };
  const absl::Status checked = database_.Run("PRAGMA quick_check(tensors)", {}, judge);
  damage.Update(read);
  damage.Update(checked);
  return Within(label_, damage);
}

absl::StatusOr<std::vector<StoredPatch>> Catalog::ReadPatches(int64_t id, int64_t after,
                                                              int64_t last) {
  std::vector<StoredPatch> patches;
  const auto take = [&](const Columns& row) {
    patches.push_back({row.Integer(0), row.Integer(1), static_cast<uint32_t>(row.Integer(2))});
    if (row.Integer(3) != 0) patches.back().bytes = row.Bytes(4);
  };
  RETURN_IF_ERROR(Within(
      label_, database_.Run("SELECT version, size, crc32c, edits NOT NULL, edits FROM patches "
                            "WHERE tensor = ? AND version > ? AND version <= ? "
                            "ORDER BY version LIMIT 64",
                            {id, after, last}, take)));
  return patches;
}

absl::StatusOr<std::vector<std::pair<int64_t, int64_t>>> Catalog::ReadOldestPatches() {
  std::vector<std::pair<int64_t, int64_t>> oldest;
  const auto take = [&](const Columns& row) {
    oldest.emplace_back(row.Integer(0), row.Integer(1));
  };
  RETURN_IF_ERROR(Within(
      label_, database_.Run("SELECT tensor, min(version) FROM patches GROUP BY tensor", {}, take)));
  return oldest;
}

absl::StatusOr<std::vector<int64_t>> Catalog::ReadVersionsOfPatchFiles() {
  std::vector<int64_t> versions;
  const auto take = [&](const Columns& row) { versions.push_back(row.Integer(0)); };
  RETURN_IF_ERROR(
      Within(label_, database_.Run("SELECT version FROM patches WHERE edits IS NULL", {}, take)));
  return versions;
}

// A log that cannot grow can start again, since the database has room for all that it holds.
absl::Status Catalog::Change(Aim aim, absl::FunctionRef<absl::Status()> changes) {
  // The system goes on writing to a file that has been removed, and no start would find that.
  if (!IsStillAt(file_, path_) || !IsStillAt(log_, LogOf(path_))) {
    return Error(
        Reason::kStorageFailed, label_,
        " or its log has been moved or removed; copy the tensors off this server before it stops");
  }
  absl::Status status = Try(aim, changes);
  if (!status.ok() && ReasonOf(status) == Reason::kDiskFull && Checkpoint().ok()) {
    status = Try(aim, changes);
  }
  return Within(label_, status);
}

absl::Status Catalog::Put(const Counters& counters) {
  return database_.Run("UPDATE counters SET commits = ?, ceiling = ?",
                       {counters.commits, counters.ceiling});
}

absl::Status Catalog::Put(const Row& row) {
  const Label& label = row.label;
  return database_.Run("REPLACE INTO tensors VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       {row.id, label.key.name_space, label.key.name, label.version,
                        Name(label.dtype), absl::StrJoin(label.shape, ","), ExpiryOf(label),
                        row.device, row.base.version, row.base.file, int64_t{row.base.checksum},
                        row.patches, row.weight, static_cast<int64_t>(row.state), ChecksumOf(row)});
}

absl::Status Catalog::Put(int64_t id, const StoredPatch& patch) {
  std::optional<Database::Blob> edits;
  if (patch.bytes) edits = {*patch.bytes};
  return database_.Run("INSERT INTO patches VALUES (?, ?, ?, ?, ?)",
                       {id, patch.version, patch.size, int64_t{patch.checksum}, edits});
}

absl::Status Catalog::EraseRow(int64_t id) {
  return database_.Run("DELETE FROM tensors WHERE id = ?", {id});
}

absl::StatusOr<int64_t> Catalog::ErasePatches(int64_t id, int64_t last, int64_t most,
                                              std::vector<int64_t>& files) {
  int64_t count = 0;
  const auto take = [&](const Columns& row) {
    ++count;
    if (row.Integer(1) != 0) files.push_back(row.Integer(0));
  };
  RETURN_IF_ERROR(
      database_.Run("DELETE FROM patches WHERE rowid IN (SELECT rowid FROM patches "
                    "WHERE tensor = ? AND version <= ? LIMIT ?) RETURNING version, edits IS NULL",
                    {id, last, most}, take));
  return count;
}

absl::Status Catalog::SyncLog() const {
  if (fdatasync(log_.get()) == 0) return absl::OkStatus();
  return Within(label_, StorageError("sync its log", errno));
}

// The first write to an empty log syncs its header. That should not fall to a request.
absl::Status Catalog::Checkpoint() {
  allocated_ = 0;  // It cuts the file to size.
  return Within(label_, database_.Script("PRAGMA wal_checkpoint; PRAGMA user_version = 2"));
}

absl::Status Catalog::Shrink() {
  ASSIGN_OR_RETURN(const int64_t unused, database_.Number("PRAGMA freelist_count"));
  ASSIGN_OR_RETURN(const int64_t pages, database_.Number("PRAGMA page_count"));
  if (unused * kPageBytes < kMiB || unused < pages / 2) return absl::OkStatus();
  const absl::Status shrunk =
      Change(Aim::kFree, [&] { return database_.Run("PRAGMA incremental_vacuum(256)"); });
  // Moving pages takes room in the log, and is not worth a complaint.
  return !shrunk.ok() && ReasonOf(shrunk) == Reason::kDiskFull ? absl::OkStatus() : shrunk;
}

absl::Status Catalog::Try(Aim aim, absl::FunctionRef<absl::Status()> changes) {
  absl::Status status = database_.Run("BEGIN");
  if (status.ok()) status = changes();
  if (status.ok() && aim == Aim::kStore) status = KeepReserve();
  if (status.ok()) status = database_.Run("COMMIT");
  if (!status.ok()) database_.Run("ROLLBACK").IgnoreError();  // SQLite may have done so already.
  return status;
}

absl::Status Catalog::KeepReserve() {
  ASSIGN_OR_RETURN(const int64_t pages, database_.Number("PRAGMA page_count"));
  const int64_t needed = CeilDiv(pages * kPageBytes, kReserveBytes) * kReserveBytes;
  if (needed <= allocated_) return absl::OkStatus();
  if (const int error = posix_fallocate(file_.get(), 0, needed); error != 0) {
    return StorageError("write it", error);
  }
  allocated_ = needed;
  return absl::OkStatus();
}

}  // namespace tensift::store
