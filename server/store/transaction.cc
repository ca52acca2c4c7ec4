#include "server/store/transaction.h"

#include <algorithm>
#include <cstring>

#include "core/base/error.h"
#include "core/program/server_info.h"

namespace tensift::store {
namespace {

// Keeps an expiry well inside the clock's range.
constexpr std::chrono::milliseconds kMaxTtl = std::chrono::years(100);

absl::Status CheckStore(const op::Store& store, const Key& key, const Entries& entries,
                        const Store& table) {
  RETURN_IF_ERROR(CheckKey(key));
  if (const int64_t ttl = store.ttl_millis.value_or(0); ttl < 0 || ttl > kMaxTtl.count()) {
    return Error(Reason::kInvalidValue, "ttl_millis is ", ttl, "; it must be 0 to ",
                 kMaxTtl.count(), ", which is 100 years");
  }
  if (store.if_absent && store.if_version) {
    return Error(Reason::kInvalidProgram, "if_absent and if_version cannot both hold");
  }
  const auto found = entries.find(key.name);
  const Entry* entry = found == entries.end() ? nullptr : &found->second;
  if (!entry && (store.if_absent || store.if_version)) RETURN_IF_ERROR(table.CheckNotWithheld(key));
  if (store.if_absent && entry) {
    return Error(Reason::kAlreadyExists, Describe(key), " exists, with version ", entry->version);
  }
  return CheckVersion(key, entry, store.if_version);
}

absl::Status CheckStep(const Operation& operation, const std::string& name_space,
                       const Entries& entries, const Store& table) {
  if (const auto* store = std::get_if<op::Store>(&operation)) {
    return CheckStore(*store, {name_space, store->name}, entries, table);
  }
  const auto* load = std::get_if<op::Load>(&operation);
  if (load == nullptr) return absl::OkStatus();
  const Key key{name_space, load->name};
  if (const auto found = entries.find(key.name); found != entries.end()) {
    return CheckReadable(key, found->second);
  }
  RETURN_IF_ERROR(CheckKey(key));
  RETURN_IF_ERROR(table.CheckNotWithheld(key));
  return NotFound(key);
}

}  // namespace

std::map<Key, Access> NamesUsed(const ops::Plan& plan) {
  std::map<Key, Access> names;
  for (const auto& [name, is_stored] : plan.residents()) {
    names[{plan.program().name_space, name}] = is_stored ? Access::kWrite : Access::kRead;
  }
  return names;
}

absl::StatusOr<Entries> Survey(const Store& store, const ops::Plan& plan) {
  const std::string& name_space = plan.program().name_space;
  RETURN_IF_ERROR(CheckNamespace(name_space));
  if (plan.residents().empty()) return Entries();
  std::vector<std::string> names;
  for (const auto& [name, is_stored] : plan.residents()) names.push_back(name);
  Entries entries = store.FindAll(name_space, names);
  for (const auto* steps : {&plan.steps(), &plan.stores()}) {
    for (const ops::PlannedStep& step : *steps) {
      RETURN_IF_ERROR(step.Blame(CheckStep(*step.operation, name_space, entries, store)));
    }
  }
  return entries;
}

std::vector<Resident> Summarize(const Entries& entries) {
  std::vector<Resident> residents;
  for (const auto& [name, entry] : entries) residents.push_back(Summarize(name, entry));
  return residents;
}

Ticket TicketOf(const DataDir& data_dir, const ops::Plan& plan) {
  Ticket latest = 0;
  for (const auto& [name, is_stored] : plan.residents()) {
    latest = std::max(latest, data_dir.TicketOf({plan.program().name_space, name}));
  }
  return latest;
}

Transaction::~Transaction() {
  for (const Store::Write& write : writes_) store_.Abandon(write);
}

absl::StatusOr<Tensor> Transaction::Load(const std::string& name, ops::Context& context) {
  const Entry& entry = seen_.at(name);
  Tensor tensor = entry.tensor;
  auto [buffer, pins] = store_.ElementsOf(KeyOf(name));
  tensor.buffer = std::move(buffer);
  return Fetch(*entry.place, std::move(tensor), pins, context);
}

absl::StatusOr<Tensor> Transaction::Recall(const std::string& id, ops::Context& context) {
  const Entry& entry = *recalled_.at(id);
  return Fetch(*entry.place, entry.tensor, entry.pins.get(), context);
}

std::optional<Tensor> Transaction::Patchable(const std::string& name) {
  const auto found = seen_.find(name);
  if (found == seen_.end() || found->second.shared || found->second.place != &place_) {
    return std::nullopt;
  }
  Tensor tensor = found->second.tensor;
  tensor.buffer = store_.ElementsOf(KeyOf(name)).buffer;
  return tensor;
}

absl::Status Transaction::Stage(const op::Store& store, Tensor tensor) {
  // A tensor that keeps its buffer keeps its pins, and must not seem shared meanwhile.
  const bool stays = seen_.contains(store.name) &&
                     store_.ElementsOf(KeyOf(store.name)).buffer.Shares(tensor.buffer);
  Entry entry = stays ? Entry{std::move(tensor), &place_} : NewEntry(std::move(tensor));
  entry.version = store_.versions().Next();
  entry.durability = DurabilityAfter(store);
  if (!store.ttl_millis) {
    if (seen_.contains(store.name)) entry.expiry = seen_.at(store.name).expiry;
  } else if (*store.ttl_millis > 0) {
    entry.expiry = Clock::now() + std::chrono::milliseconds(*store.ttl_millis);
  }
  ASSIGN_OR_RETURN(Store::Write write, store_.Reserve(KeyOf(store.name), std::move(entry)));
  write.is_in_place = stays;
  writes_.push_back(std::move(write));
  return absl::OkStatus();
}

absl::Status Transaction::Stage(const Output& output, Tensor tensor) {
  if (output.keep == Keep::kIfCheaper) {
    bytes_if_cheaper_ += tensor.byte_size();
    if (const int64_t replaced = ReplacedBytes(); bytes_if_cheaper_ > replaced) {
      return Error(
          Reason::kLimitExceeded, "the outputs to keep take ", FormatBytes(bytes_if_cheaper_),
          " or more, and the tensors that the request replaces only ", FormatBytes(replaced));
    }
  }
  Keeping& keeping = keeps_[output.name];
  keeping.entry = NewEntry(std::move(tensor));
  if (IsNeeded(output.keep)) {
    ASSIGN_OR_RETURN(keeping.held, store_.Hold(std::move(keeping.entry)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Pinned> Transaction::Isolate(TensorMap& outputs, int64_t most_copied,
                                            Allocator& host) {
  int64_t bytes = 0;
  for (const auto& [name, output] : outputs)
    bytes += PinsOf(output.buffer) ? output.byte_size() : 0;
  Pinned pinned;
  if (bytes > most_copied) {
    ASSIGN_OR_RETURN(pinned.transit, host.Allocate(kChunkBytes));
  }
  for (auto& [name, output] : outputs) {
    Pins* const pins = PinsOf(output.buffer);
    if (pins == nullptr) continue;
    if (bytes > most_copied) {
      pinned.outputs[name] = pins->Add(output.buffer.Part(0, output.byte_size()));
    } else {
      ASSIGN_OR_RETURN(Buffer copy, host.Allocate(output.buffer_size()));
      std::memcpy(copy.data(), output.buffer.data(), copy.size());
      output.buffer = std::move(copy);
    }
  }
  return pinned;
}

void Transaction::Spoil(const ops::Overwrites& patches) {
  for (Store::Write& write : writes_) {
    write.entry.is_spoiled = patches.Changes(write.entry.tensor.buffer);
  }
}

int64_t Transaction::FindPinnedPieces(const ops::Overwrites& patches) {
  pinned_pieces_.clear();
  int64_t bytes = 0;
  for (const Store::Write& write : writes_) {
    if (!patches.Changes(write.entry.tensor.buffer)) continue;
    Pins* const pins = store_.ElementsOf(write.key).pins;
    pinned_pieces_.emplace_back(pins, pins->AtRisk(patches.writes()));
    bytes += kChunkBytes * std::ssize(pinned_pieces_.back().second);
  }
  return bytes;
}

absl::Status Transaction::SavePinnedPieces(Allocator& host) {
  for (const auto& [pins, pieces] : pinned_pieces_) {
    if (pieces.empty()) continue;
    if (const absl::Status status = pins->Save(pieces, host); !status.ok()) {
      return Error(Reason::kOverloaded, status.message(),
                   "; a write must first copy what it changes of a tensor that a reply is still "
                   "reading");
    }
  }
  return absl::OkStatus();
}

void Transaction::Commit() {
  if (writes_.empty()) return;
  // Even a transient tensor may show what the request read.
  if (const Ticket ticket = TicketOf(data_dir_, plan_); ticket != 0) {
    for (const Store::Write& write : writes_)
      data_dir_.journal()->syncer().Follow(write.key, ticket);
  }
  for (auto& [name, entry] : store_.Commit(std::exchange(writes_, {})))
    seen_[name] = std::move(entry);
}

void Transaction::Report(Leases& leases, Reply& reply) {
  reply.residents = Summarize(seen_);
  for (auto& [name, keeping] : std::exchange(keeps_, {})) {
    Store::Held held =
        keeping.held ? std::move(keeping.held) : HoldIfRoom(std::move(keeping.entry));
    reply.kept[name] = held ? leases.Add(plan_.program().name_space, std::move(held)) : Kept();
  }
}

absl::StatusOr<Tensor> Transaction::Fetch(Place& from, Tensor tensor, Pins* pins,
                                          ops::Context& context) {
  if (&from == &place_) {
    buffers_.push_back({tensor.buffer, pins});
    return tensor;
  }
  ASSIGN_OR_RETURN(tensor, from.ToHost(std::move(tensor), context.host()));
  return context.Upload(std::move(tensor));
}

Pins* Transaction::PinsOf(const Buffer& buffer) const {
  for (const auto& [known, pins] : buffers_) {
    if (known.Shares(buffer)) return pins;
  }
  return nullptr;
}

Entry Transaction::NewEntry(Tensor tensor) {
  Entry entry{std::move(tensor), &place_};
  if (Pins* const known = PinsOf(entry.tensor.buffer)) {
    entry.pins = known->shared_from_this();
  } else {
    entry.pins = std::make_shared<Pins>(entry.tensor.buffer);
    buffers_.push_back({entry.tensor.buffer, entry.pins.get()});
  }
  return entry;
}

// A write to a transient tensor leaves it so, and a tensor that replaces it starts afresh.
Durability Transaction::DurabilityAfter(const op::Store& store) const {
  if (!data_dir_.is_durable()) return Durability::kNone;
  const auto old = seen_.find(store.name);
  const bool stays = old != seen_.end() && old->second.durability == Durability::kTransient &&
                     plan_.ComputesFromItself(store.name);
  return store.transient.value_or(stays) ? Durability::kTransient : Durability::kDurable;
}

int64_t Transaction::ReplacedBytes() const {
  int64_t bytes = 0;
  for (const auto& [name, entry] : seen_) {
    if (plan_.residents().at(name)) bytes += entry.tensor.byte_size();
  }
  return bytes;
}

Store::Held Transaction::HoldIfRoom(Entry entry) {
  if (!entry.tensor.has_elements()) return nullptr;
  // Enough for the mask of any tensor in a full store.
  const int64_t overdraft = place_.store_limit() / 8;
  return store_.Hold(std::move(entry), overdraft).value_or(nullptr);
}

}  // namespace tensift::store
