// One request's loads and stores: it sees one version of each tensor, and all its writes land or
// none does.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/ops/execute.h"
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
  Transaction(Store& store, Place& place, std::string name_space, Entries seen)
      : store_(store), place_(place), name_space_(std::move(name_space)), seen_(std::move(seen)) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() override;

  absl::StatusOr<Tensor> Load(const std::string& name, ops::Context& context) override;
  absl::Status Stage(const op::Store& store, Tensor tensor) override;
  bool Holds(const std::string& name, const Buffer& buffer) const override;

  bool has_writes() const { return !writes_.empty(); }

  // Whether something outside the store holds a tensor that the program replaces. Ask after
  // Execute.
  bool WritesSharedTensor(const Program& program) const;

  // Returns every tensor that was read or written.
  std::vector<Resident> Commit();

 private:
  Store& store_;
  Place& place_;
  const std::string name_space_;
  Entries seen_;
  std::vector<Store::Write> writes_;
};

}  // namespace tensift::store
