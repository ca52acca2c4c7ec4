// The durable tensors, as one folder holds them. docs/durability.md describes the folder.
//
// To write: make a Draft of each new version, Seal them, take a turn and Commit. The commit is
// durable once the syncer says so. The caller lets only one write to a name run at a time; all else
// is safe on any thread. Whatever fails leaves the tensors as they were.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/units.h"
#include "server/store/disk/batch.h"
#include "server/store/disk/chores.h"
#include "server/store/disk/draft.h"
#include "server/store/disk/recovery.h"
#include "server/store/disk/rows.h"
#include "server/store/disk/syncer.h"

namespace tensift::store {

// Refuses a change whose caller has given up on it.
using StillWanted = std::function<absl::Status()>;

struct JournalLimits {
  // Tensors and patches up to this size lie in the catalog, which saves two syncs and costs a copy.
  int64_t inline_bytes = 128 * kKiB;
  // Past this much excess (see Rows), tensors are folded. Past twice as much, writers help.
  int64_t excess = 64 * kMiB;
  int log_pages = 1000;  // SQLite's log gets a checkpoint once it has this many.
};

// All that one request changes.
struct Changes {
  std::vector<Draft> drafts;
  std::vector<Key> deleted;
};

class Journal {
 public:
  using Turn = Turns<Catalog>::Turn;

  static absl::StatusOr<std::unique_ptr<Journal>> Open(Folder folder, Versions& versions,
                                                       const Warn& warn, JournalLimits limits);

  const Rows& rows() const { return rows_; }
  Syncer& syncer() { return syncer_; }

  // Gives the canvas the elements of one of the rows.
  absl::Status Load(const Row& row, Canvas& canvas);
  // For each row that is behind, or does not load. Its parts are set aside when its name is next
  // written.
  void Withhold(Row row);

  // Whether it has something under the name that is not served, and whether it has anything.
  bool Withholds(const Key& key) const;
  bool Has(const Key& key) const { return rows_.Find(key) || Withholds(key); }
  // If not, damage may hide names from those two.
  bool is_sound() const { return is_sound_; }
  // Whether the next version, which takes `bytes`, may be a patch to this one. Otherwise it needs
  // all its elements. A patch may make a tensor longer, and never shorter.
  bool TakesPatch(const Key& key, int64_t version, int64_t bytes) const;

  enum class Content { kEdits, kElements, kElementsInFile };
  Draft NewDraft(Label label, std::string device, Content content) const;
  // Finishes the drafts, and makes their files durable.
  absl::Status Seal(Changes& changes);
  // Commit waits for no sync, but this may.
  Turn TakeTurn() { return catalog_.Take(); }
  absl::Status Commit(const Turn& catalog, Changes& changes);

  // Deletes many, in commits short enough that no other waits long. Each stands alone.
  absl::Status Delete(absl::Span<const Key> keys);

  // The tensor to fold next, if the journal has grown too long.
  std::optional<Key> Overgrown() const;
  // Brings the tensor's file up to the version that it has now, or a later one, and returns that
  // version; nothing if it has no file. It reads only the disk, and writes go on meanwhile. Damage
  // is Reason::kBadFile.
  absl::StatusOr<std::optional<int64_t>> Fold(const Key& key, const StillWanted& still_wanted);

  // Waits for the commits so far, names their files, and removes those that they have replaced.
  absl::Status FinishChores() { return chores_.Do(syncer_); }
  // That, and the catalog's own upkeep. Call it often.
  absl::Status Tidy();
  // The chores, and a checkpoint, which leaves little in the log to be damaged. Nothing needs it.
  absl::Status Close();

 private:
  Journal(Folder folder, Catalog catalog, Witness witness, Recovered recovered, Versions& versions,
          JournalLimits limits);

  absl::Status SetAsideStray(const Key& key);
  // `keys` are those of the tensors that callers will see change.
  absl::Status Write(Catalog& catalog, Catalog::Aim aim, Batch& batch,
                     const std::vector<Key>& keys);
  absl::Status FoldOnce(const Row& row, const StillWanted& still_wanted);
  void CheckpointIfDue();

  const Folder folder_;
  const JournalLimits limits_;
  const bool is_sound_;
  Versions& versions_;
  Turns<Catalog> catalog_;
  Counters counters_;  // Needs a turn.
  std::atomic<bool> checkpoint_due_ = false;
  Rows rows_;  // Changed only in a turn, once the server has started.
  Chores chores_{folder_, catalog_};

  mutable std::mutex strays_mutex_;
  std::set<std::filesystem::path> strays_;  // Guarded by strays_mutex_. Files not to be replaced.

  Syncer syncer_;
};

}  // namespace tensift::store
