#include "server/store/transaction.h"

#include <algorithm>

#include "server/ops/check.h"
#include "tensor/error.h"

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
  tensor.buffer = store_.Elements({name_space_, name});
  if (entry.place == &place_) return tensor;
  ASSIGN_OR_RETURN(tensor, entry.place->ToHost(std::move(tensor), context.host()));
  return context.Upload(std::move(tensor));
}

absl::Status Transaction::Stage(const op::Store& store, Tensor tensor) {
  Entry entry{std::move(tensor), &place_};
  if (!store.ttl_millis) {
    if (seen_.contains(store.name)) entry.expiry = seen_.at(store.name).expiry;
  } else if (*store.ttl_millis > 0) {
    entry.expiry = Clock::now() + std::chrono::milliseconds(*store.ttl_millis);
  }
  ASSIGN_OR_RETURN(Store::Write write, store_.Reserve({name_space_, store.name}, std::move(entry)));
  writes_.push_back(std::move(write));
  return absl::OkStatus();
}

bool Transaction::Holds(const std::string& name, const Buffer& buffer) const {
  return store_.Elements({name_space_, name}).data() == buffer.data();
}

bool Transaction::WritesSharedTensor(const Program& program) const {
  return std::ranges::any_of(NamesUsed(program), [&](const auto& use) {
    return use.second == Access::kWrite && store_.Elements(use.first).handles() > 2;
  });
}

std::vector<Resident> Transaction::Commit() {
  if (has_writes()) {
    for (auto& [name, entry] : store_.Commit(std::exchange(writes_, {}))) {
      seen_[name] = std::move(entry);
    }
  }
  return Summarize(seen_);
}

}  // namespace tensift::store
