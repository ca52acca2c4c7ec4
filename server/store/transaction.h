// One request's loads and stores: it sees one version of each tensor, and all its writes land or
// none does.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/ops/execute.h"
#include "server/store/leases.h"
#include "server/store/recording.h"
#include "server/store/store.h"

namespace tensift::store {

// The names that a program must claim before it runs.
std::map<Key, Access> NamesUsed(const ops::Plan& plan);

// Those of the names that exist now, without their elements. Refuses a bad name, a load of a
// missing one, and a store whose condition does not hold.
absl::StatusOr<Entries> Survey(const Store& store, const ops::Plan& plan);

std::vector<Resident> Summarize(const Entries& entries);

// What the program's reply must wait for, whether that is a result or a refusal.
Ticket TicketOf(const DataDir& data_dir, const ops::Plan& plan);

// Execute the program with it. If it writes, then write its recording, exclude queries, commit the
// recording, make the patches and finish the appends. Then commit.
class Transaction : public ops::Residents {
 public:
  // `seen` is a survey made under a claim that lasts until the commit. The program runs on `place`,
  // in `memory`.
  Transaction(Store& store, DataDir& data_dir, Place& place, Memory& memory, const ops::Plan& plan,
              Entries seen, const Recalled& recalled)
      : store_(store),
        data_dir_(data_dir),
        place_(place),
        memory_(memory),
        plan_(plan),
        seen_(std::move(seen)),
        recalled_(recalled) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() override;

  absl::StatusOr<Tensor> Load(const std::string& name, ops::Context& context) override;
  absl::StatusOr<Tensor> Recall(const std::string& id, ops::Context& context) override;
  std::optional<Tensor> Patchable(const std::string& name) override;
  ops::Appendable ToAppend(const std::string& name) override;
  absl::Status Stage(const op::Store& store, Tensor tensor) override;
  absl::Status Stage(const op::Append& append, ops::Grown grown) override;
  absl::Status Stage(const Output& output, Tensor tensor) override;

  // Keeps later writes from changing the outputs that share a buffer with the store. They are
  // copied if they take at most `most_copied` bytes in all, and otherwise pinned.
  absl::StatusOr<Pinned> Isolate(TensorMap& outputs, int64_t most_copied, Pin::Hold hold,
                                 Allocator& host);

  Recording Record(const ops::Overwrites& patches) const {
    return {data_dir_, writes_, seen_, patches, appends_};
  }
  // For patches and appends that cannot be taken back, and that the device then failed to make.
  void Spoil(const ops::Overwrites& patches);

  // Finds the pieces that the patches would change under other replies, and returns their bytes.
  int64_t FindPinnedPieces(const ops::Overwrites& patches);
  // Gives those replies their own copies.
  absl::Status SavePinnedPieces(Allocator& host);

  // As the store's. No snapshot that comes afterwards needs a piece spilled.
  void BeginToLand() { store_.BeginToLand(writes_); }
  // The pieces that the patches would change under exports.
  std::vector<PieceToSpill> FindPiecesToSpill(const ops::Overwrites& patches) const;

  // Call it once the patches are made, since those may read a buffer that this moves.
  absl::Status FinishAppends(ops::Context& context);

  // Lands the writes.
  void Commit();
  // After that, fills in the reply's `residents`, `kept` and `appended`.
  void Report(Leases& leases, Reply& reply);

 private:
  // An output to keep. Only one that the request cannot do without has its room before the commit.
  struct Keeping {
    Entry entry;
    Store::Held held;
  };

  Key KeyOf(const std::string& name) const { return {plan_.program().name_space, name}; }
  absl::StatusOr<Tensor> Fetch(Place& from, Tensor tensor, Pins* pins, ops::Context& context);
  Pins* PinsOf(const Buffer& buffer) const;
  Entry NewEntry(Tensor tensor);
  // Adds the write of a name's next version, which keeps the last one's expiry.
  absl::StatusOr<Entry*> AddWrite(const std::string& name, Tensor tensor);
  Durability DurabilityOf(bool is_transient) const;
  bool IsTransient(const std::string& name) const;
  int64_t ReplacedBytes() const;
  Store::Held HoldIfRoom(Entry entry);

  Store& store_;
  DataDir& data_dir_;
  Place& place_;
  Memory& memory_;
  const ops::Plan& plan_;
  Entries seen_;
  const Recalled& recalled_;
  std::vector<Store::Elements> buffers_;  // That the store has, or will have.
  std::vector<Store::Write> writes_;
  Appends appends_;
  std::map<std::string, Lengthening> lengthenings_;  // For those that are pending.
  std::map<std::string, Keeping> keeps_;             // By the output's name.
  int64_t bytes_if_cheaper_ = 0;                     // Of the outputs with Keep::kIfCheaper.
  std::vector<std::pair<Pins*, std::vector<int64_t>>> pinned_pieces_;
};

}  // namespace tensift::store
