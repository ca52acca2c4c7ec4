#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "client/cli/commands.h"
#include "client/cli/options.h"
#include "client/cli/progress_bar.h"
#include "client/cli/session.h"
#include "client/cli/table.h"
#include "core/files/io.h"

namespace tensift::cli {
namespace {

// People write @points and @"my points" here too, as they do in operands.
std::string NameOperand(const Session& s, std::string_view operand = "NAME") {
  if (!s.Has(operand)) return "";
  std::string_view name = s.Text(operand);
  const bool quoted = absl::ConsumePrefix(&name, "@") && name.find_first_of("\"'") == 0 &&
                      name.find(name[0], 1) == name.size() - 1;
  return std::string(quoted ? name.substr(1, name.size() - 2) : name);
}

std::string TimeToLive(const Resident& resident) {
  if (!resident.ttl) return "-";
  return absl::FormatDuration(absl::Ceil(absl::FromChrono(*resident.ttl), absl::Seconds(1)));
}

absl::Status RunPut(Session& s) { return s.Store(NameOperand(s), s.Data("X")); }

absl::Status RunAppend(Session& s) {
  const std::string name = NameOperand(s);
  return s.Append(name, s.ValueFor(Load(name), "ROWS"));
}

absl::Status RunWatch(Session& s) { return s.Watch(s.Plain("EXPRESSION")); }

// "3 tensors, 12 MiB"
std::string Total(const std::vector<Resident>& tensors) {
  int64_t bytes = 0;
  for (const Resident& tensor : tensors) bytes += tensor.size_bytes;
  return absl::StrCat(tensors.size(), tensors.size() == 1 ? " tensor, " : " tensors, ",
                      FormatBytes(bytes));
}

absl::Status RunExport(Session& s) {
  const std::optional<std::filesystem::path>& path = s.arguments().output;
  if (!path) return UsageError("export needs -o FILE, which ends in .safetensors or .npz");
  ExportOptions options = s.arguments().exported;
  options.prefix = NameOperand(s, "PREFIX");
  ASSIGN_OR_RETURN(const std::vector<Resident> tensors,
                   s.client().Export(*path, options, ProgressBar().Options()));
  absl::PrintF("exported %s, to %s\n", Total(tensors), FormatPath(*path));
  return absl::OkStatus();
}

absl::Status RunImport(Session& s) {
  ImportOptions options = s.arguments().import;
  options.raw_dtype = s.TakeDType();
  const absl::StatusOr<std::vector<Imported>> members =
      s.client().Import(s.Text("FILE"), options, ProgressBar().Options());
  if (ReasonOf(members.status()) == Reason::kAlreadyExists) {
    return Error(Reason::kAlreadyExists, members.status().message(),
                 "; --replace allows that, and --prefix gives other names");
  }
  RETURN_IF_ERROR(members.status());
  std::vector<Resident> tensors;
  for (const auto& [tensor, replaced] : *members) {
    tensors.push_back(tensor);
    if (replaced) {
      absl::PrintF("%s the old %s\n", options.dry_run ? "would replace" : "replaced",
                   Summary(*replaced));
    }
  }
  absl::PrintF("%s %s\n", options.dry_run ? "would import" : "imported", Total(tensors));
  return absl::OkStatus();
}

absl::Status ListNamespaces(Session& s) {
  if (s.Has("PREFIX"))
    return UsageError("--all-namespaces lists no tensors, so it takes no PREFIX");
  ASSIGN_OR_RETURN(std::vector<NamespaceInfo> all, s.client().Namespaces());
  if (all.empty()) return absl::OkStatus();
  std::ranges::stable_sort(all, std::greater(), &NamespaceInfo::used_bytes);
  std::vector<Row> rows = {{"NAMESPACE", "TENSORS", "KEPT", "SIZE", "LIMIT"}};
  for (const NamespaceInfo& info : all) {
    rows.push_back({info.name, absl::StrCat(info.tensors), absl::StrCat(info.kept_values),
                    FormatBytes(info.used_bytes),
                    info.limit_bytes == 0 ? "-" : FormatBytes(info.limit_bytes)});
  }
  absl::PrintF("%s", FormatTable(rows));
  return absl::OkStatus();
}

absl::Status RunList(Session& s) {
  if (s.arguments().all_namespaces) return ListNamespaces(s);
  ASSIGN_OR_RETURN(const std::vector<Resident> residents,
                   s.client().List(NameOperand(s, "PREFIX")));
  if (residents.empty()) return absl::OkStatus();
  std::vector<Row> rows = {{"NAME", "DTYPE", "SHAPE", "SIZE", "DEVICE", "VERSION", "SAVED", "TTL"}};
  for (const Resident& resident : residents) {
    rows.push_back({resident.name, absl::StrCat(resident.dtype), FormatShape(resident.shape),
                    FormatBytes(resident.size_bytes), resident.device,
                    absl::StrCat(resident.version),
                    resident.saved_version == 0 ? "-" : absl::StrCat(resident.saved_version),
                    TimeToLive(resident)});
  }
  absl::PrintF("%s", FormatTable(rows));
  return absl::OkStatus();
}

absl::Status RunRemove(Session& s) {
  ASSIGN_OR_RETURN(const Resident resident,
                   s.client().Delete(NameOperand(s), s.arguments().store.if_version));
  absl::PrintF("deleted %s\n", Summary(resident));
  return absl::OkStatus();
}

absl::Status RunSave(Session& s) {
  ASSIGN_OR_RETURN(Resident resident, s.client().Save(NameOperand(s)));
  resident.version = resident.saved_version;  // A write may have come since.
  absl::PrintF("saved %s\n", Summary(resident));
  return absl::OkStatus();
}

absl::Status RunInfo(Session& s) {
  ASSIGN_OR_RETURN(const ServerInfo info, s.client().Info());
  const auto usage = [](int64_t used, int64_t limit) {
    return absl::StrCat(FormatBytes(used), " of ", FormatBytes(limit), " in use");
  };
  std::vector<Row> rows = {{"server", s.arguments().client.address},
                           {"version", info.version},
                           {"simd", info.simd_target},
                           {"data", info.data_dir.empty() ? "in memory only" : info.data_dir}};
  if (!info.data_dir_fault.empty()) rows.push_back({"  failed", info.data_dir_fault});
  if (info.damaged_tensors > 0) {
    rows.push_back(
        {"  damaged", absl::StrCat(info.damaged_tensors, " of its tensors; see the server's log")});
  }
  for (const DeviceInfo& device : info.devices) {
    rows.push_back(
        {device.name, absl::StrCat(device.description, "; workers: ", device.workers,
                                   device.fault.empty() ? "" : "; failed: ", device.fault)});
    rows.push_back({"  memory", usage(device.memory_used_bytes, device.memory_limit_bytes)});
    rows.push_back({"  store", usage(device.store_used_bytes, device.store_limit_bytes)});
  }
  const Limits& limits = info.limits;
  rows.push_back({"limits", absl::StrCat(limits.max_steps, " steps, ", limits.max_operands,
                                         " operands, ", limits.max_name_bytes, " bytes a name, ",
                                         FormatBytes(limits.max_message_bytes), " a message")});
  if (info.max_compute_time.count() > 0) {
    rows.push_back(
        {"  compute", absl::StrCat(absl::FromChrono(info.max_compute_time), " a request")});
  }
  if (info.namespace_limit_bytes > 0) {
    rows.push_back({"  store", FormatBytes(info.namespace_limit_bytes) + " a namespace"});
  }
  absl::PrintF("%s", FormatTable(rows));
  return absl::OkStatus();
}

constexpr Positional kName = {"NAME", "A resident tensor's name"};

}  // namespace

std::vector<Command> ServerCommands() {
  return {
      {"put",
       "Keep X on the server, as @NAME",
       {kName, {"X", "A tensor"}},
       {&kIfVersion, &kIfAbsent, &kTtl, &kTransient, &kDType, &kStats},
       {"put points points.npy", "put high '@points[@points[:, 2] > 0.5]' --ttl 10m"},
       RunPut},
      {"append",
       "Add rows to the end of a resident tensor",
       {kName, {"ROWS", "A tensor with the same shape but for the first axis"}},
       {&kIfVersion, &kDType, &kStats},
       {"append points '[[0.1, 0.2, 0.3]]'", "append points points.npy"},
       RunAppend},
      {"watch",
       "Print an expression now, and again whenever its resident tensors change",
       {{"EXPRESSION", "An expression over resident tensors"}},
       {&kCount, &kVersions, &kOutput, &kDType, &kStats},
       {"watch 'count_nonzero(@points[:, 2] > 0.5)' --count 1"},
       RunWatch},
      {"export",
       "Write resident tensors to one file, as of one moment",
       {{"PREFIX", "Write only those whose names start with this", false}},
       {&kArchive, &kMetadata},
       {"export -o backup.safetensors", "export points -o points.npz"},
       RunExport},
      {"import",
       "Keep each tensor of a file on the server, under its name",
       {{"FILE", "A .safetensors, .npz or .npy file"}},
       {&kPrefix, &kReplace, &kDryRun, &kDType},
       {"import backup.safetensors --prefix old/", "import points.npy --replace"},
       RunImport},
      {"ls",
       "List the resident tensors",
       {{"PREFIX", "List only the names that start with this", false}},
       {&kAllNamespaces},
       {"ls", "ls model/ --namespace research", "ls --all-namespaces"},
       RunList},
      {"save",
       "Leave a resident tensor as one safetensors file in the server's data folder",
       {kName},
       {},
       {"save points"},
       RunSave},
      {"rm", "Delete a resident tensor", {kName}, {&kIfVersion}, {"rm points"}, RunRemove},
      {"info",
       "Show the server's version, data folder, devices and limits",
       {},
       {},
       {"info"},
       RunInfo},
  };
}

}  // namespace tensift::cli
