// Client::Import, which needs no call of its own.

#include <algorithm>
#include <numeric>
#include <utility>

#include "client/cpp/client.h"
#include "client/cpp/connection.h"
#include "core/files/tensor_file.h"

namespace tensift {
namespace {

// The client holds this much of a file at a time, or else one tensor.
constexpr int64_t kMostBatchBytes = 256 * kMiB;

// The members of one request, by their places in the file.
using Batch = std::vector<size_t>;

// The most memory that a server takes for so many bytes.
int64_t Padded(int64_t bytes) { return bytes + std::min(bytes / 8, 16 * kMiB); }

// What the member adds to the store.
int64_t GrowthOf(const Imported& member) {
  return StoredBytes(member.tensor.size_bytes) -
         (member.replaced ? StoredBytes(member.replaced->size_bytes) : 0);
}

class Importer {
 public:
  Importer(const Client& client, const std::string& name_space, const TensorFile& file,
           const ImportOptions& import, const CallOptions& options)
      : client_(client), name_space_(name_space), file_(file), import_(import), options_(options) {}

  absl::StatusOr<std::vector<Imported>> Run() && {
    RETURN_IF_ERROR(Survey());
    if (!import_.replace && !import_.dry_run) RETURN_IF_ERROR(CheckNamesAreFree());
    ASSIGN_OR_RETURN(const ServerInfo info, client_.Info(options_));
    const std::vector<Batch> batches = Batches(info);
    RETURN_IF_ERROR(Within("nothing was imported", CheckRoom(batches, info)));
    if (!import_.dry_run) RETURN_IF_ERROR(StoreAll(batches));
    return std::move(members_);
  }

 private:
  ReadOptions read_options() const { return {.raw_dtype = import_.raw_dtype}; }

  // Asking about a name also has the server check it.
  absl::Status Survey() {
    for (const std::string& name : file_.names()) {
      ASSIGN_OR_RETURN(const Tensor header, file_.Check(members_.size(), read_options()));
      Imported& member = members_.emplace_back(Resident{.name = import_.prefix + name,
                                                        .dtype = header.dtype,
                                                        .shape = header.shape,
                                                        .size_bytes = header.byte_size()});
      const absl::StatusOr<Resident> old = client_.Describe(member.tensor.name, options_);
      const Reason reason = ReasonOf(old.status());
      const bool is_damaged = reason == Reason::kStorageFailed;
      if (old.ok()) {
        member.replaced = *old;
      } else if (reason != Reason::kNotFound && !(is_damaged && import_.replace)) {
        return old.status();
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckNamesAreFree() const {
    std::vector<std::string> taken;
    for (const Imported& member : members_) {
      if (member.replaced) taken.push_back(member.tensor.name);
    }
    if (taken.empty()) return absl::OkStatus();
    return Error(Reason::kAlreadyExists, "nothing was imported, since it would replace ",
                 ListMembers(taken));
  }

  // Those that make room go first. A batch that replaces tensors needs memory beside theirs, which
  // even a full store leaves.
  std::vector<Batch> Batches(const ServerInfo& info) const {
    Batch order(members_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order, [&](size_t i) { return GrowthOf(members_[i]) <= 0; });
    const DeviceInfo& cpu = info.devices.at(0);
    const int64_t most_bytes =
        std::min(kMostBatchBytes, (cpu.memory_limit_bytes - cpu.store_limit_bytes) / 2);
    const int64_t most_members = std::min(info.limits.max_steps, info.limits.max_operands);
    std::vector<Batch> batches;
    int64_t bytes = 0;
    for (const size_t i : order) {
      bytes += members_[i].tensor.size_bytes;
      if (batches.empty() || std::ssize(batches.back()) == most_members || bytes > most_bytes) {
        batches.emplace_back();
        bytes = members_[i].tensor.size_bytes;
      }
      batches.back().push_back(i);
    }
    return batches;
  }

  // The memory is an estimate, so a lone batch is left to the server, which refuses it whole.
  absl::Status CheckRoom(const std::vector<Batch>& batches, const ServerInfo& info) const {
    int64_t store = 0;
    int64_t memory = 0;
    for (const DeviceInfo& device : info.devices) {
      store += std::max<int64_t>(device.store_limit_bytes - device.store_used_bytes, 0);
      memory += device.memory_limit_bytes -
                std::min(device.memory_used_bytes, device.store_used_bytes / 8 * 9);
    }
    int64_t growth = 0;
    for (const Batch& batch : batches) {
      const auto& [first, replaced] = members_[batch[0]];
      if (batches.size() > 1 && replaced && Padded(first.size_bytes) > memory - growth) {
        return Error(Reason::kMemoryLimit, "replacing ", Quoted(first.name),
                     " takes memory for both; delete it first, or raise --memory-limit");
      }
      for (const size_t i : batch) growth += GrowthOf(members_[i]);
    }
    if (growth <= store) return CheckNamespace(growth, info);
    return Error(Reason::kStoreFull, "the file needs ", FormatBytes(growth),
                 " more and the store has ", FormatBytes(store),
                 " free; delete a tensor, or raise --store-limit");
  }

  absl::Status CheckNamespace(int64_t growth, const ServerInfo& info) const {
    if (info.namespace_limit_bytes == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<NamespaceInfo> all, client_.Namespaces(options_));
    const auto own = std::ranges::find(all, name_space_, &NamespaceInfo::name);
    const int64_t used = own == all.end() ? 0 : own->used_bytes;
    const int64_t free = std::max<int64_t>(info.namespace_limit_bytes - used, 0);
    if (growth <= free) return absl::OkStatus();
    return Error(Reason::kStoreFull, "the file needs ", FormatBytes(growth),
                 " more and the namespace has ", FormatBytes(free),
                 " free; delete a tensor, or raise --namespace-limit");
  }

  absl::Status StoreAll(const std::vector<Batch>& batches) {
    size_t done = 0;
    for (const Batch& batch : batches) {
      absl::Status stored = Store(batch);
      if (done > 0) {
        stored = Within(absl::StrCat("after ", done, " of the file's ", members_.size(),
                                     " tensors were imported"),
                        stored);
      }
      RETURN_IF_ERROR(stored);
      done += batch.size();
    }
    return absl::OkStatus();
  }

  absl::Status Store(const Batch& batch) {
    ProgramBuilder builder;
    for (const size_t i : batch) {
      ASSIGN_OR_RETURN(Tensor tensor, file_.Read(i, read_options()));
      builder.Store(members_[i].tensor.name, std::move(tensor), {.if_absent = !import_.replace});
    }
    ASSIGN_OR_RETURN(Program program, builder.Build());
    ASSIGN_OR_RETURN(const Reply reply, client_.Run(std::move(program), options_));
    for (const size_t i : batch) {
      Resident& tensor = members_[i].tensor;
      const auto stored = std::ranges::find(reply.residents, tensor.name, &Resident::name);
      if (stored != reply.residents.end()) tensor = *stored;
    }
    return absl::OkStatus();
  }

  const Client& client_;
  const std::string& name_space_;
  const TensorFile& file_;
  const ImportOptions& import_;
  const CallOptions& options_;
  std::vector<Imported> members_;  // In the file's order.
};

}  // namespace

absl::StatusOr<std::vector<Imported>> Client::Import(const std::filesystem::path& path,
                                                     const ImportOptions& import,
                                                     const CallOptions& options) const {
  ASSIGN_OR_RETURN(const TensorFile file, TensorFile::Open(path));
  if (file.names().empty()) return AboutFile(path, BadFile("it holds no tensors"));
  return Importer(*this, connection_->options().name_space, file, import, options).Run();
}

}  // namespace tensift
