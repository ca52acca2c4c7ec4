#include "server/store/snapshot.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "core/base/error.h"

namespace tensift::store {
namespace {

// A backup that lacked such a tensor would pass for a whole one.
absl::Status CheckNoneWithheld(const Store& store, const DataDir& data_dir, const Key& prefix) {
  if (data_dir.damaged_tensors() == 0) return absl::OkStatus();
  for (const Row& row : data_dir.journal()->rows().All()) {
    if (row.label.key.HasPrefix(prefix)) RETURN_IF_ERROR(store.CheckNotWithheld(row.label.key));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Snapshot>> Snapshot::Take(Store& store, DataDir& data_dir,
                                                         const Key& prefix) {
  RETURN_IF_ERROR(CheckNoneWithheld(store, data_dir, prefix));
  const std::shared_ptr<SpillFile> file = data_dir.NewSpillFile();
  std::deque<std::pair<Resident, std::shared_ptr<SpillingPin>>> pinned;
  absl::Status readable;
  store.VisitAtOneMoment(prefix, [&](const std::string& name, const Entry& entry) {
    if (entry.is_spoiled) readable = CheckReadable({prefix.name_space, name}, entry);
    pinned.emplace_back(Summarize(name, entry),
                        entry.pins->Add(entry.tensor.byte_size(), *entry.place, file));
  });
  RETURN_IF_ERROR(readable);
  if (pinned.empty()) {
    return Error(Reason::kNotFound, "namespace ", Quoted(prefix.name_space), " has no tensor",
                 prefix.name.empty() ? "" : " whose name starts with " + Quoted(prefix.name));
  }

  std::ranges::sort(pinned, {}, [](const auto& one) -> const auto& { return one.first.name; });
  auto snapshot = std::make_shared<Snapshot>();
  for (auto& [tensor, pin] : pinned) {
    snapshot->tensors_.push_back(std::move(tensor));
    snapshot->pins_.push_back(std::move(pin));
  }
  snapshot->SkipFinished();
  return snapshot;
}

absl::StatusOr<Snapshot::Piece> Snapshot::Next() {
  Piece piece{tensors_[next_].name};
  ASSIGN_OR_RETURN(piece.bytes, pins_[next_]->Next());
  SkipFinished();
  return piece;
}

void Snapshot::LeaveOrphans() const {
  for (const std::shared_ptr<SpillingPin>& pin : pins_) pin->LeaveIfOrphaned();
}

void Snapshot::SkipFinished() {
  while (!done() && pins_[next_]->done()) ++next_;
}

}  // namespace tensift::store
