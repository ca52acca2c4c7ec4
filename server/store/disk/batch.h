#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "server/store/disk/catalog.h"
#include "server/store/disk/chores.h"
#include "server/store/disk/folder.h"

namespace tensift::store {

// What one commit does to the catalog, and the chores that it leaves.
class Batch {
 public:
  // `before` is the live row that `after` follows, if there is one. `patch` may be null, and must
  // outlive the batch.
  void Replace(const std::optional<Row>& before, Row after, const StoredPatch* patch);
  // A row that is withheld is kept, with all its patches, but no longer has the name.
  void Delete(Row row);

  // Makes the changes, inside Catalog::Change.
  absl::Status WriteTo(Catalog& catalog);

  std::vector<Chore> TakeChores(const Folder& folder);

 private:
  // `row` has lost its base, and needs none of its patches up to `last`.
  void Retire(const Row& row, int64_t last);

  std::vector<Row> rows_;
  std::vector<std::pair<int64_t, const StoredPatch*>> patches_;  // With their tensors' ids.
  std::vector<int64_t> erased_rows_;
  std::vector<chore::Sweep> sweeps_;  // Those that are short enough to do at once.
  std::vector<int64_t> swept_files_;
  std::vector<Chore> chores_;
};

}  // namespace tensift::store
