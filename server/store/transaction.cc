#include "server/store/transaction.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>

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

absl::Status CheckLoad(const Key& key, const Entries& entries, const Store& table) {
  if (const auto found = entries.find(key.name); found != entries.end()) {
    return CheckReadable(key, found->second);
  }
  RETURN_IF_ERROR(CheckKey(key));
  RETURN_IF_ERROR(table.CheckNotWithheld(key));
  return NotFound(key);
}

absl::Status CheckStep(const Operation& operation, const std::string& name_space,
                       const Entries& entries, const Store& table) {
  if (const auto* store = std::get_if<op::Store>(&operation)) {
    return CheckStore(*store, {name_space, store->name}, entries, table);
  }
  if (const auto* append = std::get_if<op::Append>(&operation)) {
    const Key key{name_space, append->name};
    RETURN_IF_ERROR(CheckLoad(key, entries, table));
    return CheckVersion(key, &entries.at(key.name), append->if_version);
  }
  const auto* load = std::get_if<op::Load>(&operation);
  return load ? CheckLoad({name_space, load->name}, entries, table) : absl::OkStatus();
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
  for (const auto* steps : {&plan.steps(), &plan.stores(), &plan.appends()}) {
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
  for (Store::Write& write : writes_) store_.Abandon(write);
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

ops::Appendable Transaction::ToAppend(const std::string& name) {
  const Entry& entry = seen_.at(name);
  const auto footprint = std::bind_front(&Place::FootprintOf, &place_);
  if (std::optional<Tensor> own = Patchable(name)) return {*own, entry.capacity, footprint};
  return {entry.tensor, /*capacity=*/0, footprint};
}

// A write to a transient tensor leaves it so, and a tensor that replaces it starts afresh.
absl::Status Transaction::Stage(const op::Store& store, Tensor tensor) {
  ASSIGN_OR_RETURN(Entry* const entry, AddWrite(store.name, std::move(tensor)));
  const bool stays_transient = IsTransient(store.name) && plan_.ComputesFromItself(store.name);
  entry->durability = DurabilityOf(store.transient.value_or(stays_transient));
  if (store.ttl_millis == 0) {
    entry->expiry.reset();
  } else if (store.ttl_millis) {
    entry->expiry = Clock::now() + std::chrono::milliseconds(*store.ttl_millis);
  }
  return absl::OkStatus();
}

absl::Status Transaction::Stage(const op::Append& append, ops::Grown grown) {
  const Tensor& tensor = grown.tensor;
  ASSIGN_OR_RETURN(Entry* const entry, AddWrite(append.name, tensor));
  entry->durability = DurabilityOf(IsTransient(append.name));
  if (grown.is_pending()) {
    ASSIGN_OR_RETURN(lengthenings_[append.name],
                     memory_.PrepareToLengthen(tensor.buffer, tensor.byte_size()));
  }
  appends_.emplace(append.name, std::move(grown));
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
    ASSIGN_OR_RETURN(keeping.held,
                     store_.Hold(plan_.program().name_space, std::move(keeping.entry)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Pinned> Transaction::Isolate(TensorMap& outputs, int64_t most_copied, Pin::Hold hold,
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
      pinned.outputs[name] = pins->Add(output.buffer.Part(0, output.byte_size()), hold);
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
    write.entry.is_spoiled =
        patches.Changes(write.entry.tensor.buffer) || lengthenings_.contains(write.key.name);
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

std::vector<PieceToSpill> Transaction::FindPiecesToSpill(const ops::Overwrites& patches) const {
  std::vector<PieceToSpill> pieces;
  for (const Store::Write& write : writes_) {
    if (!patches.Changes(write.entry.tensor.buffer)) continue;
    std::ranges::move(store_.ElementsOf(write.key).pins->ToSpill(patches.writes()),
                      std::back_inserter(pieces));
  }
  return pieces;
}

absl::Status Transaction::FinishAppends(ops::Context& context) {
  for (auto& [name, lengthening] : lengthenings_) {
    Store::Write& write = *std::ranges::find(writes_, KeyOf(name), &Store::Write::key);
    ops::Grown& grown = appends_.at(name);
    ASSIGN_OR_RETURN(grown.tensor.buffer,
                     store_.ElementsOf(write.key).pins->Lengthen(std::move(lengthening)));
    write.entry.tensor = grown.tensor;
    RETURN_IF_ERROR(grown.Finish(context));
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
  for (const auto& [name, grown] : appends_) reply.appended[name] = grown.range();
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

absl::StatusOr<Entry*> Transaction::AddWrite(const std::string& name, Tensor tensor) {
  const auto old = seen_.find(name);
  // A tensor that keeps its buffer keeps its pins, and must not seem shared meanwhile.
  const bool stays =
      old != seen_.end() && store_.ElementsOf(KeyOf(name)).buffer.Shares(tensor.buffer);
  Entry entry = stays ? Entry{std::move(tensor), &place_} : NewEntry(std::move(tensor));
  entry.version = store_.versions().Next();
  if (old != seen_.end()) entry.expiry = old->second.expiry;
  ASSIGN_OR_RETURN(Store::Write write, store_.Reserve(KeyOf(name), std::move(entry)));
  write.is_in_place = stays;
  return &writes_.emplace_back(std::move(write)).entry;
}

Durability Transaction::DurabilityOf(bool is_transient) const {
  if (!data_dir_.is_durable()) return Durability::kNone;
  return is_transient ? Durability::kTransient : Durability::kDurable;
}

bool Transaction::IsTransient(const std::string& name) const {
  const auto old = seen_.find(name);
  return old != seen_.end() && old->second.durability == Durability::kTransient;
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
  return store_.Hold(plan_.program().name_space, std::move(entry), /*may_overdraw=*/true)
      .value_or(nullptr);
}

}  // namespace tensift::store
