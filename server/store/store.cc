#include "server/store/store.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"

namespace tensift::store {
namespace {

bool IsLive(const Entry& entry, Clock::time_point now) {
  return !entry.expiry || *entry.expiry > now;
}

Entry WithoutElements(const Entry& entry) {
  return {.tensor = {entry.tensor.dtype, entry.tensor.shape},
          .place = entry.place,
          .version = entry.version,
          .expiry = entry.expiry,
          .durability = entry.durability,
          .is_spoiled = entry.is_spoiled,
          .capacity = entry.capacity,
          .shared = entry.pins.use_count() > 1};
}

}  // namespace

Resident Summarize(const std::string& name, const Entry& entry) {
  Resident resident{.name = name,
                    .version = entry.version,
                    .dtype = entry.tensor.dtype,
                    .shape = entry.tensor.shape,
                    .device = entry.place->name(),
                    .size_bytes = entry.tensor.byte_size(),
                    .saved_version = entry.durability == Durability::kDurable ? entry.version : 0};
  if (entry.expiry) {
    const Clock::duration left = std::max(*entry.expiry - Clock::now(), Clock::duration::zero());
    resident.ttl = std::chrono::ceil<std::chrono::milliseconds>(left);
  }
  return resident;
}

absl::Status NotFound(const Key& key) {
  return Error(Reason::kNotFound, "there is no ", Describe(key));
}

absl::Status CheckReadable(const Key& key, const Entry& entry) {
  if (!entry.is_spoiled) return absl::OkStatus();
  return Error(Reason::kDeviceFailed, entry.place->name(), " failed while it wrote to ",
               Describe(key), "; restart the server to load that from the disk");
}

absl::Status CheckVersion(const Key& key, const Entry* entry, std::optional<int64_t> expected) {
  if (!expected || (entry && entry->version == *expected)) return absl::OkStatus();
  return Error(Reason::kVersionMismatch, "expected version ", *expected, " of ", Describe(key),
               ", but it ",
               entry ? absl::StrCat("has version ", entry->version) : "does not exist");
}

size_t Store::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

std::vector<NamespaceInfo> Store::Namespaces(const NamespacePage& page) const {
  const std::lock_guard lock(mutex_);
  std::vector<NamespaceInfo> all = rooms_.Namespaces(page);
  for (NamespaceInfo& info : all) {
    if (const auto count = counts_.find(info.name); count != counts_.end())
      info.tensors = count->second;
  }
  return all;
}

absl::Status Store::CheckNotWithheld(const Key& key) const {
  if (!is_withheld_ || !is_withheld_(key)) return absl::OkStatus();
  return Error(
      Reason::kStorageFailed, Describe(key),
      " is damaged on the server's disk, whose log says how; restore it, or replace it with "
      "a put that has no condition");
}

absl::StatusOr<Entry> Store::Find(const Key& key) const {
  RETURN_IF_ERROR(CheckKey(key));
  Entries found = FindAll(key.name_space, {key.name});
  if (!found.empty()) return std::move(found.begin()->second);
  RETURN_IF_ERROR(CheckNotWithheld(key));
  return NotFound(key);
}

Entries Store::FindAll(const std::string& name_space, const std::vector<std::string>& names) const {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  Entries found;
  for (const std::string& name : names) {
    const auto at = entries_.find({name_space, name});
    if (at != entries_.end() && IsLive(at->second, now)) found[name] = WithoutElements(at->second);
  }
  return found;
}

Entries Store::List(const std::string& name_space, const std::string& prefix,
                    const std::string& after, size_t limit) const {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  Entries found;
  auto at = after < prefix ? entries_.lower_bound({name_space, prefix})
                           : entries_.upper_bound({name_space, after});
  for (; at != entries_.end() && found.size() < limit; ++at) {
    const auto& [key, entry] = *at;
    if (key.name_space != name_space || !key.name.starts_with(prefix)) break;
    if (IsLive(entry, now)) found[key.name] = WithoutElements(entry);
  }
  return found;
}

Store::Elements Store::ElementsOf(const Key& key) const {
  const std::lock_guard lock(mutex_);
  const Entry& entry = entries_.at(key);
  return {entry.tensor.buffer, entry.pins.get()};
}

absl::StatusOr<Store::Write> Store::Reserve(Key key, Entry entry) {
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const Rooms::Need need, RoomNeeded(key, entry.tensor, *entry.place));
  Rooms::Room reserved =
      need.in_store + need.in_namespace > 0 ? rooms_.Take(key.name_space, need) : nullptr;
  return Write{.key = std::move(key), .entry = std::move(entry), .reserved = std::move(reserved)};
}

void Store::Abandon(Write& write) {
  const std::lock_guard lock(mutex_);
  write.reserved = nullptr;
  if (write.is_landing) EndLanding(write.key);
}

absl::Status Store::CheckRoom(const Key& key, const Tensor& tensor, Place& place) const {
  const std::lock_guard lock(mutex_);
  return RoomNeeded(key, tensor, place).status();
}

absl::StatusOr<Store::Held> Store::Hold(const std::string& name_space, Entry entry,
                                        bool may_overdraw) {
  const Rooms::Need need = Rooms::Need::Of(entry.tensor, *entry.place);
  const auto what = [&] { return absl::StrCat("keeping ", Describe(entry.tensor)); };
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(rooms_.Check(name_space, need, what, may_overdraw));
  entry.room = rooms_.Take(name_space, need);
  return std::make_shared<const Entry>(std::move(entry));
}

void Store::BeginToLand(std::vector<Write>& writes) {
  const std::lock_guard lock(mutex_);
  for (Write& write : writes) {
    write.is_landing = true;
    landing_.insert(write.key);
  }
}

// A request that lands later and uses one of the awaited names takes its turn after that name's
// writer. Any other is independent of that writer, so it may as well have come after.
void Store::VisitAtOneMoment(const Key& prefix, Visit visit) {
  std::unique_lock lock(mutex_);
  const auto visitor = visitors_.insert(visitors_.end(), {visit});
  for (const Key& key : landing_) {
    if (key.HasPrefix(prefix)) visitor->awaited.insert(key);
  }
  const Clock::time_point now = Clock::now();
  for (auto at = entries_.lower_bound(prefix); at != entries_.end(); ++at) {
    const auto& [key, entry] = *at;
    if (!key.HasPrefix(prefix)) break;
    if (IsLive(entry, now) && !visitor->awaited.contains(key)) visit(key.name, entry);
  }
  landed_.wait(lock, [&] { return visitor->awaited.empty(); });
  visitors_.erase(visitor);
}

Entries Store::Commit(std::vector<Write> writes) {
  std::vector<Entry> replaced;  // Their buffers are freed after the mutex, which takes time.
  const std::lock_guard lock(mutex_);
  Entries committed;
  for (auto& [key, entry, is_in_place, reserved, is_landing] : writes) {
    if (std::optional<Entry> old = Remove(key)) {
      if (is_in_place) entry.pins = old->pins;
      old->room = nullptr;
      old->pins = nullptr;
      replaced.push_back(*std::move(old));
    }
    if (!entry.pins) entry.pins = std::make_shared<Pins>(entry.tensor.buffer);
    entry.capacity = entry.place->CapacityOf(entry.tensor.buffer);
    reserved = nullptr;
    entry.room = rooms_.Take(key.name_space, Rooms::Need::Of(entry.tensor, *entry.place));
    committed[key.name] = WithoutElements(entry);
    Insert(key, std::move(entry));
    if (is_landing) EndLanding(key);
  }
  return committed;
}

void Store::Share(const Key& original, const Key& copy) {
  const std::lock_guard lock(mutex_);
  Entry entry = entries_.at(original);
  entry.version = versions_.Next();
  Insert(copy, std::move(entry));
}

Store::Held Store::Erase(const Key& key) {
  const std::lock_guard lock(mutex_);
  std::optional<Entry> erased = Remove(key);
  return erased ? std::make_shared<const Entry>(*std::move(erased)) : nullptr;
}

Store::Held Store::EraseExpired(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end() || IsLive(found->second, Clock::now())) return nullptr;
  return std::make_shared<const Entry>(*Remove(key));
}

std::vector<Key> Store::Expired(size_t limit) const {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::vector<Key> keys;
  for (const auto& [expiry, key] : expiries_) {
    if (expiry > now || keys.size() == limit) break;
    keys.push_back(key);
  }
  return keys;
}

void Store::EndLanding(const Key& key) {
  landing_.erase(key);
  for (auto& [visit, awaited] : visitors_) {
    if (awaited.erase(key) == 0) continue;
    const auto found = entries_.find(key);
    if (found != entries_.end() && IsLive(found->second, Clock::now()))
      visit(key.name, found->second);
    if (awaited.empty()) landed_.notify_all();
  }
}

absl::StatusOr<Rooms::Need> Store::RoomNeeded(const Key& key, const Tensor& tensor,
                                              Place& place) const {
  Rooms::Need need = Rooms::Need::Of(tensor, place);
  const auto old = entries_.find(key);
  if (old != entries_.end() && old->second.room.use_count() == 1) {
    need = need.Beyond(Rooms::Need::Of(old->second.tensor, *old->second.place));
  }
  RETURN_IF_ERROR(rooms_.Check(key.name_space, need, [&] { return Describe(key); }));
  need.footprint = 0;  // Its writer holds that until the commit.
  return need;
}

void Store::Insert(const Key& key, Entry entry) {
  ++counts_[key.name_space];
  if (entry.expiry) expiries_.emplace(*entry.expiry, key);
  entries_.emplace(key, std::move(entry));
}

std::optional<Entry> Store::Remove(const Key& key) {
  auto node = entries_.extract(key);
  if (node.empty()) return std::nullopt;
  subscriptions_.Notify(key);
  if (--counts_[key.name_space] == 0) counts_.erase(key.name_space);
  Entry& entry = node.mapped();
  if (entry.expiry) expiries_.erase({*entry.expiry, key});
  return std::move(entry);
}

}  // namespace tensift::store
