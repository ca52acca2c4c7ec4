#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "server/ops/append.h"
#include "server/ops/overwrite.h"
#include "server/store/data_dir.h"
#include "server/store/store.h"

namespace tensift::store {

// By the name of the tensor.
using Appends = std::map<std::string, ops::Grown>;

// What one request puts on the disk: Write, TakeTurn and Commit, under its claim and before it
// makes its patches. Each of those may wait for the disk. Dropped before the commit, it leaves
// nothing.
class Recording {
 public:
  // `writes`, `patches` and `appends` must outlive it, and are to follow the versions in `seen`.
  Recording(DataDir& data_dir, const std::vector<Store::Write>& writes, const Entries& seen,
            const ops::Overwrites& patches, const Appends& appends);

  bool empty() const { return parts_.empty() && changes_.deleted.empty(); }
  // Those of the tensors that it writes whole.
  int64_t whole_bytes() const;

  absl::Status Write(ops::Context& context, const StillWanted& still_wanted);
  // Keeps other commits waiting, so that this one waits for none.
  void TakeTurn() { turn_ = data_dir_.journal()->TakeTurn(); }
  void YieldTurn() { turn_ = {}; }
  absl::Status Commit();

 private:
  struct Part {
    const Store::Write* write;
    // All its elements, one formula after another, unless the changes alone are recorded.
    std::vector<ops::Formula> elements;
    std::vector<const ops::Overwrites::Placed*> patches;
    const ops::Grown* grown = nullptr;  // Null if `elements` has the rows.
  };

  absl::StatusOr<Draft> DraftOf(const Part& part, const Journal& journal, ops::Context& context,
                                const StillWanted& still_wanted) const;

  DataDir& data_dir_;
  std::vector<Part> parts_;
  Changes changes_;
  Journal::Turn turn_;
};

Label LabelOf(const Key& key, const Entry& entry);

}  // namespace tensift::store
