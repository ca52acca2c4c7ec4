// Client::Import, which needs no call of its own.

#include <algorithm>
#include <utility>

#include "client/cpp/client.h"
#include "core/files/tensor_file.h"

namespace tensift {
namespace {

// The client holds this much of a file at a time, or else one tensor.
constexpr int64_t kMostBatchBytes = 256 * kMiB;

class Importer {
 public:
  Importer(const Client& client, const TensorFile& file, const ImportOptions& import,
           const CallOptions& options)
      : client_(client), file_(file), import_(import), options_(options) {}

  absl::StatusOr<std::vector<Imported>> Run() && {
    RETURN_IF_ERROR(Survey());
    if (!import_.replace && !import_.dry_run) RETURN_IF_ERROR(CheckNamesAreFree());
    ASSIGN_OR_RETURN(const ServerInfo info, client_.Info(options_));
    RETURN_IF_ERROR(CheckStoreHasRoom(info));
    for (size_t first = 0; first < members_.size() && !import_.dry_run;) {
      const size_t end = EndOfBatch(first, info);
      const absl::Status stored = Store(first, end);
      if (!stored.ok() && first == 0) return stored;
      RETURN_IF_ERROR(Within(absl::StrCat("the first ", first, " of the file's ", members_.size(),
                                          " tensors were imported, and then"),
                             stored));
      first = end;
    }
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

  absl::Status CheckStoreHasRoom(const ServerInfo& info) const {
    int64_t needed = 0;
    for (const auto& [tensor, replaced] : members_) {
      needed += std::max(tensor.size_bytes, kLeastStoredBytes);
      if (replaced) needed -= std::max(replaced->size_bytes, kLeastStoredBytes);
    }
    int64_t free = 0;
    for (const DeviceInfo& device : info.devices) {
      free += std::max<int64_t>(device.store_limit_bytes - device.store_used_bytes, 0);
    }
    if (needed <= free) return absl::OkStatus();
    return Error(Reason::kStoreFull, "nothing was imported, since the file needs ",
                 FormatBytes(needed), " more and the store has ", FormatBytes(free),
                 " free; delete a tensor, or raise --store-limit");
  }

  // A batch that replaces tensors needs memory beside theirs, which even a full store leaves.
  size_t EndOfBatch(size_t first, const ServerInfo& info) const {
    const DeviceInfo& cpu = info.devices.at(0);
    int64_t room = std::min(kMostBatchBytes, (cpu.memory_limit_bytes - cpu.store_limit_bytes) / 2);
    const size_t last = std::min<size_t>(
        members_.size(), first + std::min(info.limits.max_steps, info.limits.max_operands));
    for (size_t end = first; end < last; ++end) {
      room -= members_[end].tensor.size_bytes;
      if (room < 0) return std::max(end, first + 1);
    }
    return last;
  }

  absl::Status Store(size_t first, size_t end) {
    ProgramBuilder builder;
    for (size_t i = first; i < end; ++i) {
      ASSIGN_OR_RETURN(Tensor tensor, file_.Read(i, read_options()));
      builder.Store(members_[i].tensor.name, std::move(tensor), {.if_absent = !import_.replace});
    }
    ASSIGN_OR_RETURN(Program program, builder.Build());
    ASSIGN_OR_RETURN(const Reply reply, client_.Run(std::move(program), options_));
    for (size_t i = first; i < end; ++i) {
      Resident& tensor = members_[i].tensor;
      const auto stored = std::ranges::find(reply.residents, tensor.name, &Resident::name);
      if (stored != reply.residents.end()) tensor = *stored;
    }
    return absl::OkStatus();
  }

  const Client& client_;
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
  return Importer(*this, file, import, options).Run();
}

}  // namespace tensift
