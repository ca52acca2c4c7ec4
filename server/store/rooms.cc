#include "server/store/rooms.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/program/server_info.h"

namespace tensift::store {

Rooms::Need Rooms::Need::Of(const Tensor& tensor, Place& place) {
  const int64_t size = tensor.buffer_size();
  const int64_t counted = StoredBytes(size);
  return {&place, counted, counted, place.FootprintOf(size), counted - size};
}

Rooms::Need Rooms::Need::Beyond(const Need& old) const {
  const auto more = [](int64_t now, int64_t before) { return std::max<int64_t>(now - before, 0); };
  return {place, more(in_store, old.place == place ? old.in_store : 0),
          more(in_namespace, old.in_namespace), /*footprint=*/0, /*records=*/0};
}

absl::Status Rooms::Check(const std::string& name_space, const Need& need,
                          absl::FunctionRef<std::string()> what, bool may_overdraw) const {
  const auto fits = [may_overdraw](int64_t more, int64_t used, int64_t limit) {
    return more == 0 || more <= limit + (may_overdraw ? limit / 8 : 0) - used;
  };
  const Place& place = *need.place;
  if (!fits(need.in_store, place.stored_bytes(), place.store_limit())) {
    return Error(Reason::kStoreFull, what(), " needs ", FormatBytes(need.in_store),
                 " more, but the ", place.name(), " store holds ",
                 FormatBytes(place.stored_bytes()), " of its ", FormatBytes(place.store_limit()),
                 "; delete a tensor, or raise --store-limit, which follows ",
                 place.is_gpu() ? "--gpu-memory-limit" : "--memory-limit");
  }
  // A GPU has room for the elements of more small tensors than the host has for their records.
  if (!fits(need.records, host_.stored_bytes(), host_.store_limit()) && &place != &host_) {
    return Error(Reason::kStoreFull, "the cpu store has no room for the name of ", what(),
                 "; delete a tensor, or raise --store-limit, which follows --memory-limit");
  }
  if (!namespace_limit_) return absl::OkStatus();
  const int64_t used = UsedBy(name_space);
  if (fits(need.in_namespace, used, *namespace_limit_)) return absl::OkStatus();
  return Error(Reason::kStoreFull, what(), " needs ", FormatBytes(need.in_namespace),
               " more, but the namespace holds ", FormatBytes(used), " of its ",
               FormatBytes(*namespace_limit_),
               "; delete one of its tensors, drop the expressions that keep values there, or raise "
               "--namespace-limit");
}

Rooms::Room Rooms::Take(const std::string& name_space, const Need& need) {
  Add(name_space, need, +1);
  return Room(this, [name_space, need](Rooms* rooms) { rooms->Add(name_space, need, -1); });
}

int64_t Rooms::UsedBy(const std::string& name_space) const {
  const std::lock_guard lock(mutex_);
  const auto found = used_.find(name_space);
  return found == used_.end() ? 0 : found->second;
}

std::vector<NamespaceInfo> Rooms::Namespaces(const NamespacePage& page) const {
  const std::lock_guard lock(mutex_);
  std::vector<NamespaceInfo> found;
  for (auto at = used_.upper_bound(page.after); at != used_.end() && found.size() < page.size;
       ++at) {
    const auto& [name, bytes] = *at;
    if (!page.is_wanted(name)) continue;
    found.push_back(
        {.name = name, .used_bytes = bytes, .limit_bytes = namespace_limit_.value_or(0)});
  }
  return found;
}

void Rooms::Add(const std::string& name_space, const Need& need, int sign) {
  need.place->stored_bytes_ += sign * need.in_store;
  need.place->held_bytes_ += sign * need.footprint;
  if (need.place != &host_) host_.stored_bytes_ += sign * need.records;
  host_.held_bytes_ += sign * need.records;
  host_.Charge(sign * need.records);
  const std::lock_guard lock(mutex_);
  const int64_t used = used_[name_space] += sign * need.in_namespace;
  if (used == 0) used_.erase(name_space);
}

}  // namespace tensift::store
