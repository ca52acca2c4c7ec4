#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "server/store/disk/catalog.h"

namespace tensift::store {

// The catalog's rows in memory, one for each name, so that asking about one never waits for the
// disk. Safe on any thread.
//
// A tensor's *excess* is the weight of its patches beyond its own size. Only a file can have any.
class Rows {
 public:
  std::optional<Row> Find(const Key& key) const;
  std::vector<Row> All() const;

  void Put(Row row);
  void Erase(const Key& key);

  // How many are not live.
  int64_t withheld() const;

  int64_t excess() const;
  // The tensor that has the most of it.
  std::optional<Key> Heaviest() const;

 private:
  void Forget(const Key& key);  // Needs mutex_.

  mutable std::mutex mutex_;
  // Guarded by mutex_.
  std::map<Key, Row> rows_;
  std::set<std::pair<int64_t, Key>> by_excess_;  // Those that have any.
  int64_t excess_ = 0;
  int64_t withheld_ = 0;
};

}  // namespace tensift::store
