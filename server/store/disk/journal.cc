#include "server/store/disk/journal.h"

#include <algorithm>
#include <utility>

#include "core/files/io.h"
#include "server/store/disk/replay.h"

namespace tensift::store {
namespace {

bool IsLive(const std::optional<Row>& row) { return row && row->state == Row::State::kLive; }
bool HasFile(const std::optional<Row>& row) { return IsLive(row) && row->base.has_file(); }

// Passes each write on for as long as it is wanted.
class WatchedCanvas : public Canvas {
 public:
  WatchedCanvas(Canvas& canvas, const StillWanted& still_wanted)
      : canvas_(canvas), still_wanted_(still_wanted) {}

  absl::Status Read(int64_t offset, void* out, int64_t bytes) override {
    return canvas_.Read(offset, out, bytes);
  }
  absl::Status Write(int64_t offset, std::string_view bytes) override {
    RETURN_IF_ERROR(still_wanted_());
    return canvas_.Write(offset, bytes);
  }

 private:
  Canvas& canvas_;
  const StillWanted& still_wanted_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(Folder folder, Versions& versions,
                                                       const Warn& warn, JournalLimits limits) {
  absl::StatusOr<Witness> witness = Witness::Open(folder.Witness());
  RETURN_IF_ERROR(Within(FormatPath(folder.Witness().filename()), witness.status()));
  if (witness->last_commit() > 0 && !IsThere(folder.Catalog())) {
    return BadFile("tensift.db is missing, and the other files may be out of date without it",
                   kSeeManual);
  }
  absl::StatusOr<Catalog> opened = Catalog::Open(folder.Catalog(), limits.log_pages);
  if (!opened.ok() && ReasonOf(opened.status()) == Reason::kBadFile) {
    return BadFile(opened.status().message(), kSeeManual);
  }
  ASSIGN_OR_RETURN(Catalog catalog, std::move(opened));
  ASSIGN_OR_RETURN(Recovered recovered, Recover(folder, catalog, *witness, versions, warn));
  return std::unique_ptr<Journal>(new Journal(std::move(folder), std::move(catalog),
                                              *std::move(witness), std::move(recovered), versions,
                                              limits));
}

Journal::Journal(Folder folder, Catalog catalog, Witness witness, Recovered recovered,
                 Versions& versions, JournalLimits limits)
    : folder_(std::move(folder)),
      limits_(limits),
      is_sound_(recovered.is_sound),
      versions_(versions),
      catalog_(std::move(catalog)),
      counters_(recovered.counters),
      strays_(std::move(recovered.strays)),
      syncer_(
          counters_.commits, std::move(witness), [this] { return catalog_.shared().SyncLog(); },
          [this] { CheckpointIfDue(); }) {
  for (Row& row : recovered.rows) rows_.Put(std::move(row));
  chores_.Add(std::move(recovered.chores));
}

absl::Status Journal::Load(const Row& row, Canvas& canvas) {
  std::unique_lock paused = chores_.Pause();
  ASSIGN_OR_RETURN(const std::optional<SavedFile> base, OpenBase(folder_, row));
  paused.unlock();
  return Replay(folder_, catalog_, row, base, canvas);
}

void Journal::Withhold(Row row) {
  row.state = Row::State::kDamaged;
  if (row.base.has_file()) {
    const std::lock_guard lock(strays_mutex_);
    strays_.insert(folder_.Saved(row.label.key));
  }
  rows_.Put(std::move(row));
}

bool Journal::Withholds(const Key& key) const {
  if (const std::optional<Row> row = rows_.Find(key)) return !IsLive(row);
  const std::lock_guard lock(strays_mutex_);
  return !strays_.empty() && strays_.contains(folder_.Saved(key));
}

bool Journal::TakesPatch(const Key& key, int64_t version, int64_t bytes) const {
  const std::optional<Row> row = rows_.Find(key);
  if (!IsLive(row) || row->label.version != version) return false;
  // A small tensor costs no more to write than a patch does.
  if (!row->base.has_file()) {
    return bytes <= limits_.inline_bytes && row->weight + kPatchWeight < row->label.bytes();
  }
  return row->weight <= 2 * row->label.bytes() || rows_.excess() <= 2 * limits_.excess;
}

// A name that has a file keeps one, for the other tools that read it.
Draft Journal::NewDraft(Label label, std::string device, Content content) const {
  Draft::Form form = content == Content::kEdits ? Draft::Form::kEdits : Draft::Form::kFile;
  if (content == Content::kElements && label.bytes() <= limits_.inline_bytes) {
    const std::optional<Row> row = rows_.Find(label.key);
    if (!HasFile(row)) {
      form = Draft::Form::kFirstPatch;
    } else if (row->label.bytes() == label.bytes() &&
               TakesPatch(label.key, row->label.version, label.bytes())) {
      form = Draft::Form::kOverwrite;
    }
  }
  return {folder_, std::move(label), std::move(device),
          form,    versions_.Next(), limits_.inline_bytes};
}

absl::Status Journal::Seal(Changes& changes) {
  for (Draft& draft : changes.drafts) RETURN_IF_ERROR(draft.Finish());
  for (const Draft& draft : changes.drafts) RETURN_IF_ERROR(SetAsideStray(draft.label().key));
  for (const Key& key : changes.deleted) RETURN_IF_ERROR(SetAsideStray(key));
  return std::ranges::any_of(changes.drafts, &Draft::has_file) ? folder_.Sync() : absl::OkStatus();
}

absl::Status Journal::Commit(const Turn& catalog, Changes& changes) {
  Batch batch;
  std::vector<Key> keys = changes.deleted;
  std::vector<Row> rows;
  for (const Key& key : changes.deleted) {
    if (std::optional<Row> row = rows_.Find(key)) batch.Delete(*std::move(row));
  }
  for (const Draft& draft : changes.drafts) {
    std::optional<Row> before = rows_.Find(keys.emplace_back(draft.label().key));
    if (before && !IsLive(before)) batch.Delete(*std::exchange(before, std::nullopt));
    batch.Replace(before, rows.emplace_back(draft.RowAfter(before)), draft.patch());
  }
  const Catalog::Aim aim = rows.empty() ? Catalog::Aim::kFree : Catalog::Aim::kStore;
  RETURN_IF_ERROR(Write(*catalog, aim, batch, keys));
  for (Draft& draft : changes.drafts) draft.Keep();
  for (const Key& key : changes.deleted) rows_.Erase(key);
  for (Row& row : rows) rows_.Put(std::move(row));
  return absl::OkStatus();
}

absl::Status Journal::Delete(absl::Span<const Key> keys) {
  // Their pages fit the room that is kept for a full disk, unless they lie far apart.
  constexpr size_t kAtOnce = 32;
  for (size_t first = 0; first < keys.size(); first += kAtOnce) {
    const absl::Span<const Key> some = keys.subspan(first, kAtOnce);
    Changes changes{.deleted = {some.begin(), some.end()}};
    RETURN_IF_ERROR(Seal(changes));
    RETURN_IF_ERROR(Commit(TakeTurn(), changes));
  }
  return absl::OkStatus();
}

std::optional<Key> Journal::Overgrown() const {
  return rows_.excess() > limits_.excess ? rows_.Heaviest() : std::nullopt;
}

// A write or another fold that gives the tensor a new base meanwhile takes the old one's parts
// away.
absl::StatusOr<std::optional<int64_t>> Journal::Fold(const Key& key,
                                                     const StillWanted& still_wanted) {
  for (std::optional<Row> row = rows_.Find(key); HasFile(row);) {
    const absl::Status folded = FoldOnce(*row, still_wanted);
    std::optional<Row> now = rows_.Find(key);
    if (now && now->base == row->base) RETURN_IF_ERROR(folded);
    if (HasFile(now) && now->base.version >= row->label.version) return now->base.version;
    row = std::move(now);
  }
  return std::nullopt;
}

absl::Status Journal::Tidy() {
  RETURN_IF_ERROR(FinishChores());
  RETURN_IF_ERROR(chores_.Sweep());
  const Turn catalog = catalog_.Take();
  // Transient tensors take versions too, and commit nothing.
  if (versions_.last() > counters_.ceiling - Counters::kHeadroom / 2) {
    Batch nothing;
    RETURN_IF_ERROR(Write(*catalog, Catalog::Aim::kFree, nothing, {}));
  }
  RETURN_IF_ERROR(catalog->Shrink());
  return catalog->CheckpointIfDue();
}

absl::Status Journal::Close() {
  RETURN_IF_ERROR(FinishChores());
  return catalog_.Take()->Checkpoint();
}

absl::Status Journal::SetAsideStray(const Key& key) {
  std::unique_lock lock(strays_mutex_);
  if (strays_.empty() || !strays_.contains(folder_.Saved(key))) return absl::OkStatus();
  lock.unlock();
  RETURN_IF_ERROR(SetAside(folder_.Saved(key)));
  RETURN_IF_ERROR(folder_.Sync());
  lock.lock();
  strays_.erase(folder_.Saved(key));
  return absl::OkStatus();
}

absl::Status Journal::Write(Catalog& catalog, Catalog::Aim aim, Batch& batch,
                            const std::vector<Key>& keys) {
  if (const absl::Status fault = syncer_.fault(); !fault.ok()) {
    return Error(Reason::kStorageFailed,
                 "it takes no writes until the server is restarted, after: ", fault.message());
  }
  const Counters next{counters_.commits + 1, versions_.last() + Counters::kHeadroom};
  RETURN_IF_ERROR(catalog.Change(aim, [&]() -> absl::Status {
    RETURN_IF_ERROR(batch.WriteTo(catalog));
    return catalog.Put(next);
  }));
  counters_ = next;
  checkpoint_due_ = catalog.needs_checkpoint();
  syncer_.Written(next.commits, keys);
  chores_.Add(batch.TakeChores(folder_));
  return absl::OkStatus();
}

// Does nothing, and succeeds, if the file is up to date or the tensor gets another base meanwhile.
absl::Status Journal::FoldOnce(const Row& row, const StillWanted& still_wanted) {
  if (row.base.version == row.label.version) {
    std::unique_lock paused = chores_.Pause();
    ASSIGN_OR_RETURN(const std::optional<SavedFile> base, OpenBase(folder_, row));
    paused.unlock();
    return base->Verify();
  }
  const int64_t number = versions_.Next();
  ASSIGN_OR_RETURN(NewSavedFile file, NewSavedFile::Create(folder_.Staged(number), row.label));
  WatchedCanvas canvas(file, still_wanted);
  RETURN_IF_ERROR(Load(row, canvas));
  ASSIGN_OR_RETURN(const uint32_t checksum, file.Finish());
  RETURN_IF_ERROR(folder_.Sync());
  RETURN_IF_ERROR(still_wanted());

  const Turn catalog = catalog_.Take();
  const std::optional<Row> before = rows_.Find(row.label.key);
  if (!before || before->base != row.base) return absl::OkStatus();
  Row after = *before;
  after.base = {row.label.version, number, checksum};
  after.patches -= row.patches;
  after.weight -= row.weight;
  Batch batch;
  batch.Replace(before, after, nullptr);
  RETURN_IF_ERROR(Write(*catalog, Catalog::Aim::kStore, batch, {}));
  file.Keep();
  rows_.Put(std::move(after));
  return absl::OkStatus();
}

// A failure leaves the log as it is, and shows at the next Tidy.
void Journal::CheckpointIfDue() {
  if (checkpoint_due_.exchange(false)) catalog_.Take()->CheckpointIfDue().IgnoreError();
}

}  // namespace tensift::store
