#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "server/runtime/orders.h"
#include "server/runtime/workers.h"
#include "server/store/snapshot.h"

namespace tensift::runtime {

// The threads that take and read snapshots, which may wait for a commit, a disk or a GPU. Safe on
// any thread.
class Exporter {
 public:
  using Snapshot = std::shared_ptr<store::Snapshot>;

  Exporter(store::Store& store, store::DataDir& data_dir) : store_(store), data_dir_(data_dir) {}

  // These two are store::Snapshot's.
  void Take(store::Key prefix, Answer<Snapshot> answer);
  void Next(Snapshot snapshot, Answer<store::Snapshot::Piece> answer);

  // Call it often. It frees the memory that only snapshots hold.
  void Tick();

 private:
  std::vector<Snapshot> Live();

  store::Store& store_;
  store::DataDir& data_dir_;

  std::mutex mutex_;
  std::vector<std::weak_ptr<store::Snapshot>> snapshots_;  // Guarded by mutex_.
  std::atomic<bool> is_freeing_ = false;
  Workers workers_{{.express = 1, .general = 2}};
};

}  // namespace tensift::runtime
