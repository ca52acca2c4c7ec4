#include "server/store/transaction.h"

#include <algorithm>

#include "core/base/error.h"
#include "server/ops/check.h"

namespace tensift::store {
namespace {

// Keeps an expiry well inside the clock's range.
constexpr std::chrono::milliseconds kMaxTtl = std::chrono::years(100);

absl::Status CheckStore(const op::Store& store, const Key& key, const Entries& entries) {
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
  if (store.if_absent && entry) {
    return Error(Reason::kAlreadyExists, Describe(key), " exists, with version ", entry->version);
  }
  return CheckVersion(key, entry, store.if_version);
}

absl::Status CheckStep(const Step& step, const std::string& name_space, const Entries& entries) {
  if (const auto* store = std::get_if<op::Store>(&step.operation)) {
    return CheckStore(*store, {name_space, store->name}, entries);
  }
  const auto* load = std::get_if<op::Load>(&step.operation);
  if (load == nullptr || entries.contains(load->name)) return absl::OkStatus();
  RETURN_IF_ERROR(CheckKey({name_space, load->name}));
  return NotFound({name_space, load->name});
}

}  // namespace

std::map<Key, Access> NamesUsed(const Program& program) {
  std::map<Key, Access> names;
  for (const Step& step : program.steps) {
    if (const auto* load = std::get_if<op::Load>(&step.operation)) {
      names.emplace(Key{program.name_space, load->name}, Access::kRead);
    } else if (const auto* store = std::get_if<op::Store>(&step.operation)) {
      names[{program.name_space, store->name}] = Access::kWrite;
    }
  }
  return names;
}

absl::StatusOr<Entries> Survey(const Store& store, const Program& program) {
  RETURN_IF_ERROR(CheckNamespace(program.name_space));
  std::vector<std::string> names;
  for (const auto& [key, access] : NamesUsed(program)) names.push_back(key.name);
  if (names.empty()) return Entries();
  Entries entries = store.FindAll(program.name_space, names);
  for (const Step& step : program.steps) {
    RETURN_IF_ERROR(ops::InStep(program, step, CheckStep(step, program.name_space, entries)));
  }
  return entries;
}

std::vector<Resident> Summarize(const Entries& entries) {
  std::vector<Resident> residents;
  for (const auto& [name, entry] : entries) residents.push_back(Summarize(name, entry));
  return residents;
}

Transaction::~Transaction() {
  for (const Store::Write& write : writes_) store_.Abandon(write);
}

absl::StatusOr<Tensor> Transaction::Load(const std::string& name, ops::Context& context) {
  const Entry& entry = seen_.at(name);
  Tensor tensor = entry.tensor;
  tensor.buffer = store_.Elements({program_.name_space, name});
  return Fetch(*entry.place, std::move(tensor), context);
}

absl::StatusOr<Tensor> Transaction::Recall(const std::string& id, ops::Context& context) {
  const Entry& entry = *recalled_.at(id);
  return Fetch(*entry.place, entry.tensor, context);
}

absl::Status Transaction::Stage(const op::Store& store, Tensor tensor) {
  Entry entry{std::move(tensor), &place_};
  if (!store.ttl_millis) {
    if (seen_.contains(store.name)) entry.expiry = seen_.at(store.name).expiry;
  } else if (*store.ttl_millis > 0) {
    entry.expiry = Clock::now() + std::chrono::milliseconds(*store.ttl_millis);
  }
  ASSIGN_OR_RETURN(Store::Write write,
                   store_.Reserve({program_.name_space, store.name}, std::move(entry)));
  write.continues = seen_.contains(store.name);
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
  if (IsNeeded(output.keep)) {
    ASSIGN_OR_RETURN(keeping.held, store_.Hold(std::move(tensor), place_));
  } else {
    keeping.tensor = std::move(tensor);
  }
  return absl::OkStatus();
}

bool Transaction::Holds(const std::string& name, const Buffer& buffer) const {
  return store_.Elements({program_.name_space, name}).data() == buffer.data();
}

bool Transaction::WritesSharedTensor() const {
  return std::ranges::any_of(NamesUsed(program_), [&](const auto& use) {
    return use.second == Access::kWrite && store_.Elements(use.first).handles() > 2;
  });
}

void Transaction::Commit(Leases& leases, Reply& reply) {
  if (!writes_.empty()) {
    for (auto& [name, entry] : store_.Commit(std::exchange(writes_, {}))) {
      seen_[name] = std::move(entry);
    }
  }
  reply.residents = Summarize(seen_);
  for (auto& [name, keeping] : std::exchange(keeps_, {})) {
    Store::Held held = keeping.held ? std::move(keeping.held) : HoldIfRoom(keeping.tensor);
    reply.kept[name] = held ? leases.Add(program_.name_space, std::move(held)) : Kept();
  }
}

absl::StatusOr<Tensor> Transaction::Fetch(Place& from, Tensor tensor, ops::Context& context) const {
  if (&from == &place_) return tensor;
  ASSIGN_OR_RETURN(tensor, from.ToHost(std::move(tensor), context.host()));
  return context.Upload(std::move(tensor));
}

int64_t Transaction::ReplacedBytes() const {
  int64_t bytes = 0;
  for (const Step& step : program_.steps) {
    const auto* store = std::get_if<op::Store>(&step.operation);
    if (store && seen_.contains(store->name)) bytes += seen_.at(store->name).tensor.byte_size();
  }
  return bytes;
}

Store::Held Transaction::HoldIfRoom(const Tensor& tensor) {
  if (!tensor.has_elements()) return nullptr;
  // Enough for the mask of any tensor in a full store.
  const int64_t overdraft = place_.store_limit() / 8;
  return store_.Hold(tensor, place_, overdraft).value_or(nullptr);
}

}  // namespace tensift::store
