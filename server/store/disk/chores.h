// What a commit leaves to do once it is durable. A crash may come at any point: the next start
// works out from the catalog what is still to do.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "server/store/disk/catalog.h"
#include "server/store/disk/folder.h"
#include "server/store/disk/syncer.h"
#include "server/store/disk/turns.h"

namespace tensift::store {
namespace chore {

// Gives a staged file its tensor's name.
struct Publish {
  int64_t number;
  Key key;
};

// Removes a deleted tensor's file, unless a successor has that name, and then its row. Without the
// row, a file that a power cut brought back would pass for one that an operator had put there.
struct Bury {
  int64_t id;
  std::optional<Key> key;
};

// Removes a file that nothing names.
struct Discard {
  std::filesystem::path file;
};

// Erases a tensor's patches up to a version, a few at a time.
struct Sweep {
  int64_t id;
  int64_t last;
};

}  // namespace chore

using Chore = std::variant<chore::Publish, chore::Bury, chore::Discard, chore::Sweep>;

// Safe on any thread.
class Chores {
 public:
  Chores(const Folder& folder, Turns<Catalog>& catalog) : folder_(folder), catalog_(catalog) {}

  // In the order of their commits, and after the syncer has been told of those.
  void Add(std::vector<Chore> chores);

  // Does those added so far, but for the sweeps. Any that a failure stops are left for the next
  // time.
  absl::Status Do(Syncer& syncer);
  // Goes on with the sweeps that Do has passed, for a bounded time.
  absl::Status Sweep();

  // While this is held, no file is renamed or removed.
  std::unique_lock<std::mutex> Pause() { return std::unique_lock(working_); }

 private:
  // These need working_.
  absl::Status MoveFiles();
  absl::Status EraseRows();

  // Returns whether that was the last of them.
  absl::StatusOr<bool> EraseSomePatches(const chore::Sweep& sweep);

  const Folder& folder_;
  Turns<Catalog>& catalog_;

  std::mutex working_;
  std::vector<Chore> begun_;  // Guarded by working_.
  size_t moved_ = 0;          // Guarded by working_. How many of those have had their files moved.

  std::mutex mutex_;
  std::vector<Chore> added_;         // Guarded by mutex_.
  std::deque<chore::Sweep> sweeps_;  // Guarded by mutex_.
};

}  // namespace tensift::store
