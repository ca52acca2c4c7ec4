// Many resident tensors as they were at one moment, to be read once and in order.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/program/resident.h"
#include "server/store/data_dir.h"
#include "server/store/spill.h"
#include "server/store/store.h"

namespace tensift::store {

class Snapshot {
 public:
  struct Piece {
    std::string name;
    Buffer bytes;
  };

  // Of the tensors whose names start with that of `prefix`. It takes no claim, and waits only for
  // commits that have begun. What it shows is durable with the prefix's ticket.
  static absl::StatusOr<std::shared_ptr<Snapshot>> Take(Store& store, DataDir& data_dir,
                                                        const Key& prefix);

  // In the order of their names.
  const std::vector<Resident>& tensors() const { return tensors_; }

  // These two are the reader's. Next needs !done(), and may wait for a disk or a GPU.
  bool done() const { return next_ == pins_.size(); }
  absl::StatusOr<Piece> Next();

  // Frees the memory of the tensors that the store no longer has. For one other thread at a time.
  void LeaveOrphans() const;

 private:
  void SkipFinished();

  std::vector<Resident> tensors_;
  std::vector<std::shared_ptr<SpillingPin>> pins_;  // One for each.
  size_t next_ = 0;
};

}  // namespace tensift::store
