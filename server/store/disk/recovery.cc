#include "server/store/disk/recovery.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "core/files/io.h"
#include "server/store/disk/saved_file.h"

namespace tensift::store {
namespace {

namespace fs = std::filesystem;
using enum Row::State;

class Recovery {
 public:
  Recovery(const Folder& folder, Catalog& catalog, Witness& witness, Versions& versions,
           const Warn& warn)
      : folder_(folder), catalog_(catalog), witness_(witness), versions_(versions), warn_(warn) {}

  absl::StatusOr<Recovered> Run() && {
    // A killed server may have left commits that are in the system's cache only.
    RETURN_IF_ERROR(catalog_.SyncLog());
    RETURN_IF_ERROR(folder_.Sync());
    ASSIGN_OR_RETURN(result_.counters, catalog_.ReadCounters());
    versions_.Pass(result_.counters.ceiling);
    NoteDamage(catalog_.ReadRows(rows_));
    lost_commits_ = witness_.last_commit() - result_.counters.commits;
    if (lost_commits_ > 0) RETURN_IF_ERROR(ReportLostCommits());

    for (Row& row : rows_) {
      if (row.state != kDamaged) Review(row);
    }
    for (const Row& row : rows_) {
      if (row.state == kDamaged) ReportDamaged(row);
    }
    PlanBurials();
    PlanSweeps();
    ASSIGN_OR_RETURN(const std::vector<fs::path> files, folder_.List());
    for (const fs::path& file : files) RETURN_IF_ERROR(Review(file));
    RETURN_IF_ERROR(CommitChanges());
    return std::move(result_);
  }

 private:
  void NoteDamage(const absl::Status& damage) {
    if (damage.ok()) return;
    result_.is_sound = false;
    warn_(absl::StrCat("not loaded: ", damage.message()));
  }

  // The log is about to start again, so the operator gets a copy.
  absl::Status ReportLostCommits() {
    if (lost_commits_ == 1) {
      warn_("the last record of tensift.db is torn, and has been dropped");
      return absl::OkStatus();
    }
    const fs::path log = Catalog::LogOf(folder_.Catalog());
    const fs::path copy = AsideOf(log);
    std::error_code error;
    fs::copy_file(log, copy, error);
    if (error) return StorageError("copy the damaged tensift.db-wal", error.value());
    warn_(absl::StrCat("tensift.db or its log is damaged, and has lost its last ", lost_commits_,
                       " records; a copy of the log is in ", FormatPath(copy.filename()),
                       kSeeManual));
    return absl::OkStatus();
  }

  // Marks the row as behind if it may have lost more than a torn last record. Returns whether so.
  bool FallsBehind(Row& row) {
    if (witness_.LastCommitOf(row.label.key) <= result_.counters.commits) return false;
    if (lost_commits_ == 1) {
      warn_(absl::StrCat(Describe(row.label.key), " has version ", row.label.version,
                         ", and the torn record may have held a later one"));
      return false;
    }
    row.state = kBehind;
    return true;
  }

  void Review(Row& row) {
    versions_.Pass(std::max({row.id, row.label.version, row.base.file}));
    if (row.state == kDeleted) return;
    if (row.base.has_file()) named_.insert(folder_.Staged(row.base.file));
    if (row.state == kAside) return;
    if (row.state == kLive && FallsBehind(row)) changed_.push_back(row);
    if (row.base.has_file()) named_.insert(folder_.Saved(row.label.key));
    if (row.base.has_file() && IsThere(folder_.Staged(row.base.file))) {
      result_.chores.emplace_back(chore::Publish{row.base.file, row.label.key});
    }
    listed_.insert(row.label.key);
    result_.rows.push_back(row);
  }

  // Its name may be what is damaged, and so pass for another's.
  void ReportDamaged(const Row& row) {
    NoteDamage(
        BadFile("tensift.db: row ", row.id, ", for ", Describe(row.label.key), ", is damaged"));
    if (listed_.insert(row.label.key).second) result_.rows.push_back(row);
  }

  // A damaged row may be that of a successor, whose file must stay.
  void PlanBurials() {
    for (const Row& row : rows_) {
      if (row.state != kDeleted || !result_.is_sound) continue;
      const bool has_successor = !named_.insert(folder_.Saved(row.label.key)).second;
      result_.chores.emplace_back(
          chore::Bury{row.id, has_successor ? std::nullopt : std::optional(row.label.key)});
    }
  }

  void PlanSweeps() {
    const auto oldest = catalog_.ReadOldestPatches();
    const auto in_files = catalog_.ReadVersionsOfPatchFiles();
    NoteDamage(oldest.ok() ? in_files.status() : oldest.status());
    if (!result_.is_sound) return;
    for (const int64_t version : *in_files) named_.insert(folder_.Patch(version));
    std::map<int64_t, int64_t> bases;
    for (const Row& row : rows_) {
      if (row.state != kDeleted) bases[row.id] = row.base.version;
    }
    for (const auto& [id, version] : *oldest) {
      const int64_t last = bases.contains(id) ? bases[id] : std::numeric_limits<int64_t>::max();
      if (version <= last) result_.chores.emplace_back(chore::Sweep{id, last});
    }
  }

  absl::Status Review(const fs::path& file) {
    if (named_.contains(file)) return absl::OkStatus();
    if (OutputFile::IsLeftover(file)) return RemoveFile(file);
    if (Folder::IsNumbered(file) && result_.is_sound) {
      if (lost_commits_ <= 0) return RemoveFile(file);
      warn_(absl::StrCat("no record that is left names ", FormatPath(file.filename()),
                         ", which is now ", FormatPath(AsideOf(file).filename())));
      return SetAside(file);
    }
    if (file.extension() != kSavedExtension) return absl::OkStatus();
    if (const absl::Status status = Adopt(file); !status.ok()) {
      warn_(absl::StrCat("not loaded: ", FormatPath(file), ": ", status.message()));
      result_.strays.insert(file);
    }
    return absl::OkStatus();
  }

  absl::Status Adopt(const fs::path& path) {
    ASSIGN_OR_RETURN(const SavedFile file, SavedFile::Open(path));
    const Label& label = file.label();
    if (const fs::path proper = folder_.Saved(label.key); proper != path) {
      return BadFile("it holds ", Describe(label.key), ", whose file must be named ",
                     FormatPath(proper.filename()));
    }
    if (!result_.is_sound)
      return BadFile("the damaged part of tensift.db may hold later writes to it");
    if (listed_.contains(label.key)) return BadFile("the catalog has another tensor of its name");
    RETURN_IF_ERROR(file.Verify());

    versions_.Pass(label.version);
    const int64_t number = versions_.Next();
    Row row{.id = number, .label = label, .base = {label.version, number, file.checksum()}};
    FallsBehind(row);
    if (file.format() == kFormat && row.state == kLive) {
      warn_(absl::StrCat("the catalog did not list ", FormatPath(path.filename()), "; ",
                         Describe(label.key), " now has that file's version, ", label.version));
    }
    changed_.push_back(row);
    result_.rows.push_back(std::move(row));
    return absl::OkStatus();
  }

  // The witness is cleared only once all that it told of is in the catalog.
  absl::Status CommitChanges() {
    Counters& counters = result_.counters;
    counters.ceiling = versions_.last() + Counters::kHeadroom;
    const Catalog::Aim aim = changed_.empty() ? Catalog::Aim::kFree : Catalog::Aim::kStore;
    RETURN_IF_ERROR(catalog_.Change(aim, [&]() -> absl::Status {
      for (const Row& row : changed_) RETURN_IF_ERROR(catalog_.Put(row));
      return catalog_.Put(counters);
    }));
    RETURN_IF_ERROR(catalog_.Checkpoint());
    return lost_commits_ > 0 ? witness_.Clear() : absl::OkStatus();
  }

  const Folder& folder_;
  Catalog& catalog_;
  Witness& witness_;
  Versions& versions_;
  const Warn& warn_;

  std::vector<Row> rows_;
  int64_t lost_commits_ = 0;
  std::set<fs::path> named_;  // The files that are accounted for.
  std::set<Key> listed_;
  std::vector<Row> changed_;
  Recovered result_;
};

}  // namespace

absl::StatusOr<Recovered> Recover(const Folder& folder, Catalog& catalog, Witness& witness,
                                  Versions& versions, const Warn& warn) {
  return Recovery(folder, catalog, witness, versions, warn).Run();
}

}  // namespace tensift::store
