#include "server/store/archive.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "server/store/disk/import_dir.h"

namespace tensift::store {

absl::Status Archive::Restore(const std::filesystem::path& data_dir) {
  ASSIGN_OR_RETURN(folder_, DataDir::Open(data_dir));
  ASSIGN_OR_RETURN(auto files, folder_->LoadAll(allocator_));
  for (absl::StatusOr<SavedTensor>& saved : files) {
    RETURN_IF_ERROR(WarnIfDamaged(saved.status()));
    if (!saved.ok()) continue;
    auto& [name_space, name, version, expiry, tensor] = *saved;
    const Key key{name_space, name};
    const absl::Status well_named = CheckKey(key);
    RETURN_IF_ERROR(WarnIfDamaged(well_named));
    if (!well_named.ok()) continue;
    // Past the store limit if need be: tensors that were saved at different times need not have
    // fitted together, and only a running server can delete one.
    store_.Commit({{key, {std::move(tensor), &host_, version, expiry, version}}});
  }
  DeleteExpired();
  return absl::OkStatus();
}

absl::Status Archive::Import(const std::filesystem::path& import_dir) {
  ASSIGN_OR_RETURN(const ImportDir folder, ImportDir::Open(import_dir));
  const std::string name_space(kDefaultNamespace);
  const auto is_wanted = [&](const std::string& name) {
    const absl::Status well_named = CheckKey({name_space, name});
    WarnIfDamaged(well_named).IgnoreError();
    return well_named.ok() && !store_.Find({name_space, name}).ok();
  };
  std::map<ImportDir::Source, Key> imported;
  for (absl::StatusOr<ImportDir::Loaded>& member : folder.LoadAll(allocator_, is_wanted)) {
    RETURN_IF_ERROR(WarnIfDamaged(member.status()));
    if (!member.ok()) continue;
    const Key key{name_space, member->name};
    RETURN_IF_ERROR(Add(key, {std::move(member->tensor), &host_}));
    imported.emplace(member->source, key);
  }

  // These names come last, and never stop the server: each has its shard's name to fall back on.
  const auto add_indexed = [&](const ImportDir::Indexed& member) -> absl::Status {
    if (!is_wanted(member.name)) return absl::OkStatus();
    const Key key{name_space, member.name};
    if (const auto first = imported.find(member.source); first != imported.end()) {
      store_.Share(first->second, key);
      return absl::OkStatus();
    }
    // A saved tensor has the shard's name, so nothing holds the file's elements yet.
    ASSIGN_OR_RETURN(Tensor tensor, folder.Load(member.source, allocator_));
    return Add(key, {std::move(tensor), &host_});
  };
  std::set<std::string> reported;  // A missing or damaged shard fails each member alike.
  for (const absl::StatusOr<ImportDir::Indexed>& member : folder.ReadIndexes()) {
    const absl::Status status = member.ok() ? add_indexed(*member) : member.status();
    if (!status.ok() && reported.emplace(status.message()).second) {
      warn_(absl::StrCat("not loaded: ", status.message()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Resident> Archive::Save(const Key& key, const StillWanted& still_wanted) {
  if (!folder_) {
    return Error(Reason::kNoDataDir, "this server saves nothing; start it with --data-dir");
  }
  RETURN_IF_ERROR(still_wanted());
  ASSIGN_OR_RETURN(Entry entry, Snapshot(key, still_wanted));
  RETURN_IF_ERROR(folder_->Save(
      {key.name_space, key.name, entry.version, entry.expiry, std::move(entry.tensor)},
      still_wanted));
  store_.MarkSaved(key, entry.version);
  ASSIGN_OR_RETURN(const Entry now, store_.Find(key));
  return Summarize(key.name, now);
}

absl::StatusOr<Store::Held> Archive::Delete(const Key& key, std::optional<int64_t> if_version,
                                            const StillWanted& still_wanted) {
  Claim claim(store_.locks(), {{key, Access::kWrite}});
  RETURN_IF_ERROR(claim.RequestAndWait(still_wanted));
  ASSIGN_OR_RETURN(const Entry entry, store_.Find(key));
  RETURN_IF_ERROR(CheckVersion(key, &entry, if_version));
  RETURN_IF_ERROR(claim.ExcludeAndWait(still_wanted));
  RETURN_IF_ERROR(still_wanted());
  RETURN_IF_ERROR(DeleteFile(key, claim));
  return store_.Erase(key);
}

void Archive::DeleteExpired() {
  for (const Key& key : store_.Expired()) {
    Claim claim(store_.locks(), {{key, Access::kWrite}});
    claim.RequestAndWait().IgnoreError();
    const absl::StatusOr<Entry> successor = store_.Find(key);
    if (successor.ok() && successor->saved_version != 0) continue;
    if (const absl::Status status = DeleteFile(key, claim); !status.ok()) warn_(status.message());
    if (successor.ok()) {
      store_.MarkSaved(key, 0);
    } else {
      store_.Erase(key);
    }
  }
}

absl::Status Archive::SaveChanged() {
  DeleteExpired();
  absl::Status first;
  for (const Key& key : store_.ChangedSinceSaved()) {
    const absl::Status status = Within(Describe(key), Save(key, absl::OkStatus).status());
    if (!status.ok()) warn_(status.message());
    first.Update(status);
  }
  return first;
}

absl::Status Archive::Add(const Key& key, Entry entry) {
  RETURN_IF_ERROR(CheckKey(key));
  std::vector<Store::Write> writes;
  ASSIGN_OR_RETURN(writes.emplace_back(), store_.Reserve(key, std::move(entry)));
  store_.Commit(std::move(writes));
  return absl::OkStatus();
}

absl::Status Archive::WarnIfDamaged(const absl::Status& status) {
  if (status.ok() || absl::IsResourceExhausted(status)) return status;
  warn_(absl::StrCat("not loaded: ", status.message()));
  return absl::OkStatus();
}

// The name is free again before the disk is touched. A write that comes while this entry lives
// copies the tensor, so a slow disk blocks nobody.
absl::StatusOr<Entry> Archive::Snapshot(const Key& key, const StillWanted& still_wanted) {
  Claim claim(store_.locks(), {{key, Access::kRead}});
  RETURN_IF_ERROR(claim.RequestAndWait(still_wanted));
  ASSIGN_OR_RETURN(Entry entry, store_.Find(key));
  const Store::Elements elements = store_.ElementsOf(key);
  entry.tensor.buffer = elements.buffer;
  if (entry.place == &host_) entry.pins = elements.pins->shared_from_this();
  ASSIGN_OR_RETURN(entry.tensor, entry.place->ToHost(std::move(entry.tensor), allocator_));
  return entry;
}

// Queries go on while the disk works. Afterwards the claim excludes them.
absl::Status Archive::DeleteFile(const Key& key, Claim& claim) {
  absl::Status status;
  if (folder_) {
    claim.AdmitQueries();
    status = folder_->Delete(key.name_space, key.name);
  }
  status.Update(claim.ExcludeAndWait());
  return status;
}

}  // namespace tensift::store
