// One request's loads and stores: it sees one version of each tensor, and all its writes land or
// none does.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/ops/execute.h"
#include "server/store/leases.h"
#include "server/store/store.h"

namespace tensift::store {

// The names that a program must claim before it runs.
std::map<Key, Access> NamesUsed(const Program& program);

// Those of the names that exist now, without their elements. Refuses a bad name, a load of a
// missing one, and a store whose condition does not hold.
absl::StatusOr<Entries> Survey(const Store& store, const Program& program);

std::vector<Resident> Summarize(const Entries& entries);

class Transaction : public ops::Residents {
 public:
  // `seen` is a survey made under a claim that outlives this. The program runs on `place`.
  Transaction(Store& store, Place& place, const Program& program, Entries seen, Recalled recalled)
      : store_(store),
        place_(place),
        program_(program),
        seen_(std::move(seen)),
        recalled_(std::move(recalled)) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() override;

  absl::StatusOr<Tensor> Load(const std::string& name, ops::Context& context) override;
  absl::StatusOr<Tensor> Recall(const std::string& id, ops::Context& context) override;
  absl::Status Stage(const op::Store& store, Tensor tensor) override;
  absl::Status Stage(const Output& output, Tensor tensor) override;
  bool Holds(const std::string& name, const Buffer& buffer) const override;

  bool has_writes() const { return !writes_.empty() || !keeps_.empty(); }

  // Whether something outside the store holds a tensor that the program replaces. Ask after
  // Execute.
  bool WritesSharedTensor() const;

  // Lands the writes, and fills in the reply's `residents` and `kept`.
  void Commit(Leases& leases, Reply& reply);

 private:
  // An output to keep. Only one that the request cannot do without has its room before the commit.
  struct Keeping {
    Tensor tensor;
    Store::Held held;
  };

  absl::StatusOr<Tensor> Fetch(Place& from, Tensor tensor, ops::Context& context) const;
  int64_t ReplacedBytes() const;
  Store::Held HoldIfRoom(const Tensor& tensor);

  Store& store_;
  Place& place_;
  const Program& program_;
  Entries seen_;
  const Recalled recalled_;
  std::vector<Store::Write> writes_;
  std::map<std::string, Keeping> keeps_;  // By the output's name.
  int64_t bytes_if_cheaper_ = 0;          // Of the outputs with Keep::kIfCheaper.
};

}  // namespace tensift::store
