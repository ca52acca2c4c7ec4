#include "server/store/snapshot.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "core/base/error.h"

namespace tensift::store {
namespace {

// /tmp may be in memory.
std::filesystem::path SpillFolder(const DataDir& data_dir) {
  if (data_dir.journal()) return data_dir.path();
  const char* const chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

// A backup that lacked such a tensor would pass for a whole one.
absl::Status CheckNoneWithheld(const Store& store, const DataDir& data_dir, const Key& prefix) {
  if (data_dir.damaged_tensors() == 0) return absl::OkStatus();
  for (const Row& row : data_dir.journal()->rows().All()) {
    const Key& key = row.label.key;
    if (key.name_space == prefix.name_space && key.name.starts_with(prefix.name)) {
      RETURN_IF_ERROR(store.CheckNotWithheld(key));
    }
  }
  return absl::OkStatus();
}

std::map<Key, Access> ToRead(const std::string& name_space, const Entries& entries,
                             const Entries& but = {}) {
  std::map<Key, Access> names;
  for (const auto& [name, entry] : entries) {
    if (!but.contains(name)) names[{name_space, name}] = Access::kRead;
  }
  return names;
}

}  // namespace

// The moment is that of the second listing. Names that are new in it are claimed only if that takes
// no waiting, since two claims could deadlock, and count only if nothing has written them since.
absl::StatusOr<std::shared_ptr<Snapshot>> Snapshot::Take(Store& store, const DataDir& data_dir,
                                                         const Key& prefix,
                                                         const StillWanted& still_wanted) {
  RETURN_IF_ERROR(CheckNoneWithheld(store, data_dir, prefix));
  const std::string& name_space = prefix.name_space;
  const auto list = [&] { return store.List(name_space, prefix.name, "", SIZE_MAX); };
  while (true) {
    RETURN_IF_ERROR(still_wanted());
    const Entries listed = list();
    Claim claim(store.locks(), ToRead(name_space, listed));
    RETURN_IF_ERROR(claim.RequestAndWait(Claim::Purpose::kShortQuery, still_wanted));
    const Entries entries = list();
    const std::map<Key, Access> newcomers = ToRead(name_space, entries, /*but=*/listed);
    Claim late(store.locks(), newcomers);
    const auto is_unchanged = [&](const auto& newcomer) {
      const absl::StatusOr<Entry> now = store.Find(newcomer.first);
      return now.ok() && now->version == entries.at(newcomer.first.name).version;
    };
    if (!late.Request(Claim::Purpose::kShortQuery, [] {}) ||
        !std::ranges::all_of(newcomers, is_unchanged)) {
      continue;
    }
    if (entries.empty()) {
      return Error(Reason::kNotFound, "namespace ", Quoted(name_space), " has no tensor",
                   prefix.name.empty() ? "" : " whose name starts with " + Quoted(prefix.name));
    }
    auto snapshot = std::make_shared<Snapshot>();
    const auto file = std::make_shared<SpillFile>(SpillFolder(data_dir));
    RETURN_IF_ERROR(snapshot->Pin(store, name_space, entries, file));
    return snapshot;
  }
}

absl::StatusOr<Snapshot::Piece> Snapshot::Next() {
  Piece piece{tensors_[next_].name};
  ASSIGN_OR_RETURN(piece.bytes, pins_[next_]->Next());
  SkipFinished();
  return piece;
}

void Snapshot::LeaveOrphans() const {
  for (const std::shared_ptr<SpillingPin>& pin : pins_) pin->LeaveIfOrphaned();
}

absl::Status Snapshot::Pin(Store& store, const std::string& name_space, const Entries& entries,
                           const std::shared_ptr<SpillFile>& file) {
  for (const auto& [name, entry] : entries) {
    const Key key{name_space, name};
    RETURN_IF_ERROR(CheckReadable(key, entry));
    tensors_.push_back(Summarize(name, entry));
    pins_.push_back(store.ElementsOf(key).pins->Add(*entry.place, file));
  }
  SkipFinished();
  return absl::OkStatus();
}

void Snapshot::SkipFinished() {
  while (!done() && pins_[next_]->done()) ++next_;
}

}  // namespace tensift::store
