#include "server/store/recording.h"

#include <utility>
#include <variant>

#include "server/store/edits.h"

namespace tensift::store {
namespace {

// Whether it computes every element of its tensor, as `t += 1` does. That is a new base, and needs
// no folding. A fill is shorter as an edit.
bool IsRewrite(const ops::Overwrites::Placed& placed, const Tensor& tensor) {
  return std::holds_alternative<ops::Patch::Everywhere>(placed.patch.where) &&
         placed.region.layout().Merged() == Layout::Contiguous(tensor.size()) &&
         placed.patch.values.Unbroadcast().size() == tensor.size();
}

// The first `size` elements of a tensor's buffer.
ops::Formula RunOf(const Tensor& tensor, int64_t size) {
  return {{tensor.dtype}, tensor.buffer, Layout::Contiguous(size)};
}

}  // namespace

Recording::Recording(DataDir& data_dir, const std::vector<Store::Write>& writes,
                     const Entries& seen, const ops::Overwrites& patches, const Appends& appends)
    : data_dir_(data_dir) {
  const Journal* const journal = data_dir.journal();
  for (const Store::Write& write : writes) {
    const Tensor& tensor = write.entry.tensor;
    if (write.entry.durability != Durability::kDurable) {
      if (journal && journal->Has(write.key)) changes_.deleted.push_back(write.key);
      continue;
    }
    Part& part = parts_.emplace_back(&write);
    const auto takes_patch = [&] {
      return journal &&
             journal->TakesPatch(write.key, seen.at(write.key.name).version, tensor.byte_size());
    };
    if (const auto found = appends.find(write.key.name); found != appends.end()) {
      const ops::Grown& grown = found->second;
      if (takes_patch()) {
        part.grown = &grown;
      } else {
        part.elements = {RunOf(tensor, grown.old_size()), ops::Formula(grown.rows)};
      }
      continue;
    }
    for (const ops::Overwrites::Placed& placed : patches.placed()) {
      if (placed.region.buffer().Shares(tensor.buffer)) part.patches.push_back(&placed);
    }
    if (part.patches.size() == 1 && IsRewrite(*part.patches[0], tensor)) {
      part.elements = {std::exchange(part.patches, {})[0]->patch.values};
    } else if (!write.is_in_place || !takes_patch()) {
      part.elements = {ops::Formula(tensor)};
    }
  }
}

int64_t Recording::whole_bytes() const {
  int64_t bytes = 0;
  for (const Part& part : parts_) {
    if (!part.elements.empty()) bytes += part.write->entry.tensor.byte_size();
  }
  return bytes;
}

absl::Status Recording::Write(ops::Context& context, const StillWanted& still_wanted) {
  const auto write = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Journal* const journal, data_dir_.JournalForWriting());
    changes_.drafts.clear();
    for (const Part& part : parts_) {
      ASSIGN_OR_RETURN(Draft draft, DraftOf(part, *journal, context, still_wanted));
      changes_.drafts.push_back(std::move(draft));
    }
    return journal->Seal(changes_);
  };
  return DataDir::Blame(data_dir_.WithRoomFromSpills(write));
}

absl::Status Recording::Commit() {
  const Journal::Turn turn = std::move(turn_);
  return DataDir::Blame(
      data_dir_.WithRoomFromSpills([&] { return data_dir_.journal()->Commit(turn, changes_); }));
}

absl::StatusOr<Draft> Recording::DraftOf(const Part& part, const Journal& journal,
                                         ops::Context& context,
                                         const StillWanted& still_wanted) const {
  const Entry& entry = part.write->entry;
  Draft draft = journal.NewDraft(
      LabelOf(part.write->key, entry), entry.place->name(),
      part.elements.empty() ? Journal::Content::kEdits : Journal::Content::kElements);
  for (const ops::Formula& elements : part.elements) {
    RETURN_IF_ERROR(ForEachPiece(context, elements, [&](std::string_view bytes) {
      const absl::Status wanted = still_wanted();
      return wanted.ok() ? draft.Append(bytes) : wanted;
    }));
  }
  const auto add = [&](const Edit& edit) {
    const absl::Status wanted = still_wanted();
    return wanted.ok() ? draft.Add(edit) : wanted;
  };
  for (const ops::Overwrites::Placed* placed : part.patches) {
    RETURN_IF_ERROR(ForEachEdit(context, placed->region.layout(), placed->patch, add));
  }
  if (part.grown && part.grown->rows.size() > 0) {
    const Tensor& rows = part.grown->rows;
    const Layout end{part.grown->old_size(), {{rows.size(), 1}}};
    RETURN_IF_ERROR(ForEachEdit(context, end, {.values = RunOf(rows, rows.size())}, add));
  }
  return draft;
}

Label LabelOf(const Key& key, const Entry& entry) {
  Label label{key, entry.version, entry.tensor.dtype, entry.tensor.shape};
  if (entry.expiry) label.expiry = std::chrono::floor<std::chrono::milliseconds>(*entry.expiry);
  return label;
}

}  // namespace tensift::store
