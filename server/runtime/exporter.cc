#include "server/runtime/exporter.h"

#include <utility>

namespace tensift::runtime {

void Exporter::Take(store::Key prefix, Answer<Snapshot> answer) {
  workers_.Submit(Workers::Lane::kBulk, [this, prefix = std::move(prefix),
                                         answer = std::move(answer)](int) mutable {
    absl::StatusOr<Snapshot> snapshot = store::Snapshot::Take(store_, data_dir_, prefix);
    if (snapshot.ok()) {
      const std::lock_guard lock(mutex_);
      snapshots_.push_back(*snapshot);
    }
    answer(std::move(snapshot));
  });
}

void Exporter::Next(Snapshot snapshot, Answer<store::Snapshot::Piece> answer) {
  workers_.Submit(Workers::Lane::kExpress,
                  [snapshot = std::move(snapshot), answer = std::move(answer)](int) mutable {
                    answer(snapshot->Next());
                  });
}

void Exporter::Tick() {
  if (Live().empty() || is_freeing_.exchange(true)) return;
  workers_.SubmitFirst(Workers::Lane::kBulk, [this](int) {
    for (const Snapshot& snapshot : Live()) snapshot->LeaveOrphans();
    is_freeing_ = false;
  });
}

std::vector<Exporter::Snapshot> Exporter::Live() {
  std::vector<Snapshot> live;
  const std::lock_guard lock(mutex_);
  std::erase_if(snapshots_, [&](const std::weak_ptr<store::Snapshot>& weak) {
    if (Snapshot snapshot = weak.lock()) live.push_back(std::move(snapshot));
    return weak.expired();
  });
  return live;
}

}  // namespace tensift::runtime
