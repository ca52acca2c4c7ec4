// SQLite takes a damaged page of its log for the log's end, and drops all that follows in silence.
// So a small file apart from it notes, for each name, the last commit that changed it. A note is
// made only once its commit is durable, and is not synced: it may lag, but is never ahead.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "core/files/descriptor.h"
#include "server/store/key.h"

namespace tensift::store {

// Names share a fixed number of slots, so a name may be given another's later commit.
class Witness {
 public:
  static absl::StatusOr<Witness> Open(const std::filesystem::path& path);

  // These two tell what the file held when it was opened, and zero for nothing.
  int64_t LastCommitOf(const Key& key) const;
  int64_t last_commit() const;

  void Note(const Key& key, int64_t commit);
  // Durably forgets all notes.
  absl::Status Clear();

 private:
  struct Slot {
    int64_t commit() const { return check == (number ^ kPattern) ? number : 0; }

    static constexpr int64_t kPattern = 0x5bd1'e995'7f4a'7c15;
    int64_t number;
    int64_t check;
  };

  explicit Witness(Descriptor file);

  Descriptor file_;
  std::vector<Slot> slots_;
};

}  // namespace tensift::store
