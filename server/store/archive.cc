#include "server/store/archive.h"

#include <algorithm>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "server/store/recording.h"

namespace tensift::store {
namespace {

bool IsDamage(const absl::Status& status) {
  return !status.ok() && ReasonOf(status) == Reason::kBadFile;
}

}  // namespace

absl::StatusOr<std::optional<Resident>> Archive::Fold(const Key& key,
                                                      const StillWanted& still_wanted) {
  if (!data_dir_.is_durable()) {
    return Error(Reason::kNoDataDir,
                 "this server keeps its tensors in memory only; start it with --data-dir");
  }
  RETURN_IF_ERROR(still_wanted());
  RETURN_IF_ERROR(store_.Find(key).status());
  if (data_dir_.journal() == nullptr) return std::nullopt;
  const absl::StatusOr<std::optional<int64_t>> version =
      data_dir_.journal()->Fold(key, still_wanted);
  if (version.ok() ? !version->has_value() : IsDamage(version.status())) return std::nullopt;
  RETURN_IF_ERROR(DataDir::Blame(version.status()));
  return FinishSave(key, **version);
}

absl::StatusOr<Resident> Archive::SaveFromMemory(const Key& key, Claim& claim,
                                                 const StillWanted& still_wanted) {
  const absl::StatusOr<int64_t> version = WriteFromMemory(key, claim, Which::kAny, still_wanted);
  claim.Release();
  RETURN_IF_ERROR(DataDir::Blame(version.status()));
  return FinishSave(key, *version);
}

absl::StatusOr<Resident> Archive::FinishSave(const Key& key, int64_t version) {
  RETURN_IF_ERROR(DataDir::Blame(data_dir_.journal()->FinishChores()));
  ASSIGN_OR_RETURN(const Entry now, store_.Find(key));
  Resident resident = Summarize(key.name, now);
  resident.saved_version = version;
  return resident;
}

absl::StatusOr<bool> Archive::DeleteExpired() {
  constexpr size_t kAtOnce = 1024;
  std::list<Claim> claims;
  std::vector<Key> on_disk;
  for (const Key& key : store_.Expired(kAtOnce)) {
    Claim& claim =
        claims.emplace_back(store_.locks(), std::map<Key, Access>{{key, Access::kWrite}});
    if (!claim.TryExclusive() || !store_.EraseExpired(key)) {
      claims.pop_back();
      continue;
    }
    claim.AdmitQueries();
    if (data_dir_.journal() && data_dir_.journal()->Has(key)) on_disk.push_back(key);
  }
  // A row that this leaves behind is deleted at the next start.
  if (!on_disk.empty()) RETURN_IF_ERROR(data_dir_.journal()->Delete(on_disk));
  return claims.size() > kAtOnce / 2;
}

absl::Status Archive::Compact(const Key& key, const StillWanted& still_wanted) {
  absl::Status folded = data_dir_.journal()->Fold(key, still_wanted).status();
  if (!IsDamage(folded)) return folded;
  Claim claim(store_.locks(), {{key, Access::kWrite}});
  RETURN_IF_ERROR(claim.RequestAndWait(still_wanted));
  return WriteFromMemory(key, claim, Which::kOnlyIfDurable, still_wanted).status();
}

// Writers wait meanwhile, and queries do not.
absl::StatusOr<int64_t> Archive::WriteFromMemory(const Key& key, Claim& claim, Which which,
                                                 const StillWanted& still_wanted) {
  claim.AdmitQueries();
  ASSIGN_OR_RETURN(Entry entry, store_.Find(key));
  if (which == Which::kOnlyIfDurable && entry.durability != Durability::kDurable)
    return NotFound(key);
  RETURN_IF_ERROR(CheckReadable(key, entry));
  entry.tensor.buffer = store_.ElementsOf(key).buffer;
  entry.durability = Durability::kDurable;
  // An import that shares its room with another name will need its own after a restart.
  ASSIGN_OR_RETURN(Store::Write write, store_.Reserve(key, entry));
  if (absl::Status written = WriteFile(key, entry, still_wanted); !written.ok()) {
    store_.Abandon(write);
    return written;
  }
  write.is_in_place = true;
  std::vector<Store::Write> writes;
  writes.push_back(std::move(write));
  store_.Commit(std::move(writes));
  return entry.version;
}

absl::Status Archive::WriteFile(const Key& key, const Entry& entry,
                                const StillWanted& still_wanted) {
  ASSIGN_OR_RETURN(Journal* const journal, data_dir_.JournalForWriting());
  Changes changes;
  Draft& draft = changes.drafts.emplace_back(journal->NewDraft(
      LabelOf(key, entry), entry.place->name(), Journal::Content::kElementsInFile));
  const std::unique_ptr<Canvas> canvas = entry.place->CanvasOf(entry.tensor.buffer);
  const int64_t size = entry.tensor.byte_size();
  std::string piece;
  for (int64_t offset = 0; offset < size; offset += kMiB) {
    RETURN_IF_ERROR(still_wanted());
    piece.resize(std::min(kMiB, size - offset));
    RETURN_IF_ERROR(canvas->Read(offset, piece.data(), std::ssize(piece)));
    RETURN_IF_ERROR(draft.Append(piece));
  }
  RETURN_IF_ERROR(journal->Seal(changes));
  const Journal::Turn turn = journal->TakeTurn();
  RETURN_IF_ERROR(still_wanted());
  return journal->Commit(turn, changes);
}

}  // namespace tensift::store
