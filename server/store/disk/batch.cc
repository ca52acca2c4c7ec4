#include "server/store/disk/batch.h"

#include "core/base/error.h"

namespace tensift::store {

void Batch::Replace(const std::optional<Row>& before, Row after, const StoredPatch* patch) {
  if (!before || before->base != after.base) {
    if (after.base.has_file())
      chores_.emplace_back(chore::Publish{after.base.file, after.label.key});
    if (before) Retire(*before, after.base.version);
  }
  if (patch) patches_.emplace_back(after.id, patch);
  rows_.push_back(std::move(after));
}

void Batch::Delete(Row row) {
  if (row.state != Row::State::kLive) {
    row.state = Row::State::kAside;
    rows_.push_back(std::move(row));
    return;
  }
  Retire(row, row.label.version);
  if (!row.base.has_file()) {
    erased_rows_.push_back(row.id);
    return;
  }
  chores_.emplace_back(chore::Bury{row.id, row.label.key});
  row.state = Row::State::kDeleted;
  rows_.push_back(std::move(row));
}

absl::Status Batch::WriteTo(Catalog& catalog) {
  swept_files_.clear();
  for (const auto [id, last] : sweeps_) {
    RETURN_IF_ERROR(catalog.ErasePatches(id, last, Catalog::kAll, swept_files_).status());
  }
  for (const int64_t id : erased_rows_) RETURN_IF_ERROR(catalog.EraseRow(id));
  for (const Row& row : rows_) RETURN_IF_ERROR(catalog.Put(row));
  for (const auto& [id, patch] : patches_) RETURN_IF_ERROR(catalog.Put(id, *patch));
  return absl::OkStatus();
}

std::vector<Chore> Batch::TakeChores(const Folder& folder) {
  for (const int64_t version : swept_files_) {
    chores_.emplace_back(chore::Discard{folder.Patch(version)});
  }
  return std::move(chores_);
}

// A tensor with no file has a few patches at most.
void Batch::Retire(const Row& row, int64_t last) {
  if (row.patches == 0) return;
  if (row.base.has_file()) {
    chores_.emplace_back(chore::Sweep{row.id, last});
  } else {
    sweeps_.push_back({row.id, last});
  }
}

}  // namespace tensift::store
