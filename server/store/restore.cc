#include "server/store/restore.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/program/server_info.h"
#include "server/store/disk/import_dir.h"

namespace tensift::store {
namespace {

absl::StatusOr<Entry> LoadOnto(Place& place, Allocator& host, Journal& journal, const Row& row) {
  const Label& label = row.label;
  Tensor tensor = label.header();
  if (tensor.size() > 0) {
    ASSIGN_OR_RETURN(tensor.buffer, place.Allocate(label.bytes(), host));
  }
  RETURN_IF_ERROR(journal.Load(row, *place.CanvasOf(tensor.buffer)));
  return Entry{std::move(tensor), &place, label.version, label.expiry, Durability::kDurable};
}

absl::StatusOr<Entry> Load(absl::Span<Place* const> places, Allocator& host, Journal& journal,
                           const Row& row) {
  if (row.state == Row::State::kBehind) {
    return Error(Reason::kBadFile, "it has version ", row.label.version,
                 ", and the records that tensift.db has lost may have held later ones");
  }
  const auto gpus = places.subspan(1);
  if (const auto* gpu = std::ranges::find(gpus, row.device, &Place::name); gpu != gpus.end()) {
    if (absl::StatusOr<Entry> entry = LoadOnto(**gpu, host, journal, row); entry.ok()) return entry;
  }
  return LoadOnto(*places[0], host, journal, row);
}

absl::Status TooLarge(const Rows& rows, const absl::Status& cause) {
  int64_t bytes = 0;
  for (const Row& row : rows.All()) bytes += StoredBytes(row.label.bytes());
  // The default store limit is three quarters of the memory limit, and a buffer may take an eighth
  // more than its tensor.
  return Error(ReasonOf(cause), "its tensors take ", FormatBytes(bytes),
               " in all, and do not fit; start with --memory-limit ", CeilDiv(bytes / 2 * 3, kMiB),
               "MiB or more, on a machine that has that much, and then delete what is not needed");
}

class Importer {
 public:
  Importer(ImportDir folder, const Journal* journal, Store& store, Place& cpu, Allocator& host,
           const Warn& warn)
      : folder_(std::move(folder)),
        journal_(journal),
        store_(store),
        cpu_(cpu),
        host_(host),
        warn_(warn) {}

  absl::Status AddMembers() {
    const bool must_fit = store_.size() == 0;
    const auto wants = [this](const std::string& name) { return Wants(name); };
    for (absl::StatusOr<ImportDir::Loaded>& member : folder_.LoadAll(host_, wants)) {
      const absl::Status status =
          member.ok() ? Add(member->name, std::move(member->tensor)) : member.status();
      if (status.ok()) imported_.emplace(member->source, KeyOf(member->name));
      if (must_fit && absl::IsResourceExhausted(status)) return status;
      Report(status);
    }
    return absl::OkStatus();
  }

  // These names come last, and never stop the server: each has its shard's name to fall back on.
  void AddIndexed() {
    for (const absl::StatusOr<ImportDir::Indexed>& member : folder_.ReadIndexes()) {
      Report(member.ok() ? Add(*member) : member.status());
    }
  }

 private:
  static Key KeyOf(const std::string& name) { return {std::string(kDefaultNamespace), name}; }

  // A missing or damaged shard fails each of its members alike.
  void Report(const absl::Status& status) {
    if (!status.ok() && reported_.emplace(status.message()).second) {
      warn_(absl::StrCat("not loaded: ", status.message()));
    }
  }

  bool Wants(const std::string& name) {
    const Key key = KeyOf(name);
    const absl::Status well_named = CheckKey(key);
    Report(well_named);
    if (!well_named.ok()) return false;
    if (journal_ == nullptr || !journal_->Has(key)) return !store_.Find(key).ok();
    warn_(absl::StrCat("not imported: the data folder has its own ", Describe(key),
                       journal_->Withholds(key)
                           ? ", which is damaged"
                           : "; delete that to get the file's back at the next start"));
    return false;
  }

  absl::Status Add(const std::string& name, Tensor tensor) {
    std::vector<Store::Write> writes;
    ASSIGN_OR_RETURN(
        writes.emplace_back(),
        store_.Reserve(KeyOf(name), {std::move(tensor), &cpu_, store_.versions().Next()}));
    store_.Commit(std::move(writes));
    return absl::OkStatus();
  }

  absl::Status Add(const ImportDir::Indexed& member) {
    if (!Wants(member.name)) return absl::OkStatus();
    if (const auto first = imported_.find(member.source); first != imported_.end()) {
      store_.Share(first->second, KeyOf(member.name));
      return absl::OkStatus();
    }
    // A durable tensor has the shard's name, so nothing holds the file's elements yet.
    ASSIGN_OR_RETURN(Tensor tensor, folder_.Load(member.source, host_));
    return Add(member.name, std::move(tensor));
  }

  const ImportDir folder_;
  const Journal* const journal_;
  Store& store_;
  Place& cpu_;
  Allocator& host_;
  const Warn& warn_;
  std::map<ImportDir::Source, Key> imported_;
  std::set<std::string> reported_;
};

}  // namespace

absl::Status Restore(Journal& journal, Store& store, absl::Span<Place* const> places,
                     Allocator& host, const Warn& warn) {
  if (const absl::Status tidied = journal.Tidy(); !tidied.ok()) warn(tidied.message());
  std::vector<Key> expired;
  for (const Row& row : journal.rows().All()) {
    const Label& label = row.label;
    if (row.state == Row::State::kDamaged) continue;  // That has been reported.
    if (row.state == Row::State::kLive && label.expiry && *label.expiry <= Clock::now()) {
      expired.push_back(label.key);
      continue;
    }
    absl::StatusOr<Entry> entry = Load(places, host, journal, row);
    if (entry.ok()) {
      // Past the store limit if need be, since only a running server can delete one.
      store.Commit({{label.key, *std::move(entry)}});
      continue;
    }
    const absl::Status failure = Within(Describe(label.key), entry.status());
    if (absl::IsResourceExhausted(failure)) return TooLarge(journal.rows(), failure);
    warn(absl::StrCat("not loaded: ", failure.message()));
    journal.Withhold(row);
  }
  store.set_withheld([&journal](const Key& key) { return journal.Withholds(key); });
  if (const absl::Status deleted = journal.Delete(expired); !deleted.ok()) warn(deleted.message());
  return absl::OkStatus();
}

absl::Status Import(const std::filesystem::path& import_dir, const Journal* journal, Store& store,
                    Place& cpu, Allocator& host, const Warn& warn) {
  ASSIGN_OR_RETURN(ImportDir folder, ImportDir::Open(import_dir));
  if (journal && !journal->is_sound()) {
    warn("tensift.db is damaged, so an imported tensor may lack writes that were made to it");
  }
  Importer importer(std::move(folder), journal, store, cpu, host, warn);
  RETURN_IF_ERROR(importer.AddMembers());
  importer.AddIndexed();
  return absl::OkStatus();
}

}  // namespace tensift::store
