#include "server/store/disk/rows.h"

#include <algorithm>
#include <utility>

namespace tensift::store {
namespace {

int64_t ExcessOf(const Row& row) {
  if (row.state != Row::State::kLive || !row.base.has_file()) return 0;
  return std::max<int64_t>(row.weight - row.label.bytes(), 0);
}

}  // namespace

std::optional<Row> Rows::Find(const Key& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = rows_.find(key);
  if (found == rows_.end()) return std::nullopt;
  return found->second;
}

std::vector<Row> Rows::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<Row> rows;
  rows.reserve(rows_.size());
  for (const auto& [key, row] : rows_) rows.push_back(row);
  return rows;
}

void Rows::Put(Row row) {
  const Key key = row.label.key;
  const std::lock_guard lock(mutex_);
  Forget(key);
  if (const int64_t excess = ExcessOf(row); excess > 0) {
    by_excess_.emplace(excess, key);
    excess_ += excess;
  }
  withheld_ += row.state != Row::State::kLive;
  rows_.emplace(key, std::move(row));
}

void Rows::Erase(const Key& key) {
  const std::lock_guard lock(mutex_);
  Forget(key);
}

int64_t Rows::withheld() const {
  const std::lock_guard lock(mutex_);
  return withheld_;
}

int64_t Rows::excess() const {
  const std::lock_guard lock(mutex_);
  return excess_;
}

std::optional<Key> Rows::Heaviest() const {
  const std::lock_guard lock(mutex_);
  if (by_excess_.empty()) return std::nullopt;
  return by_excess_.rbegin()->second;
}

void Rows::Forget(const Key& key) {
  const auto node = rows_.extract(key);
  if (node.empty()) return;
  const int64_t excess = ExcessOf(node.mapped());
  by_excess_.erase({excess, key});
  excess_ -= excess;
  withheld_ -= node.mapped().state != Row::State::kLive;
}

}  // namespace tensift::store
