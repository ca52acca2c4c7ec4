#include <algorithm>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/cli/options.h"
#include "client/cli/output.h"
#include "client/cli/session.h"

namespace tensift::cli {
namespace {

absl::Status RequireVersion(Program& program, int64_t version) {
  if (std::ranges::count_if(program.steps, WrittenName, &Step::operation) != 1) {
    return UsageError("--if-version needs a text that writes one resident tensor");
  }
  Operation& write = program.steps.back().operation;
  auto* store = std::get_if<op::Store>(&write);
  (store ? store->if_version : std::get<op::Append>(write).if_version) = version;
  return absl::OkStatus();
}

// Where each output goes. Several become members of an archive, under their own names.
absl::StatusOr<std::vector<std::optional<FileName>>> ChooseFiles(const Session& s,
                                                                 const Program& program) {
  std::vector<std::optional<FileName>> files(program.outputs.size());
  if (!s.arguments().output) return files;
  if (files.empty()) return UsageError("-o needs a text that ends in an expression");
  if (files.size() == 1) {
    ASSIGN_OR_RETURN(files[0], s.ChooseOutput({}));
    return files;
  }
  const FileName archive = FileName::Parse(s.arguments().output->native());
  if (archive.member || !HasArchiveExtension(archive.path)) {
    return UsageError("the text has ", files.size(),
                      " results, so -o needs a .npz or .safetensors file");
  }
  for (size_t i = 0; i < files.size(); ++i) files[i] = {archive.path, program.outputs[i].name};
  return files;
}

absl::Status RunEval(Session& s) {
  ASSIGN_OR_RETURN(Program program, s.ProgramOf("TEXT"));
  if (const std::optional<int64_t> version = s.arguments().store.if_version) {
    RETURN_IF_ERROR(RequireVersion(program, *version));
  }
  ASSIGN_OR_RETURN(const auto files, ChooseFiles(s, program));
  ASSIGN_OR_RETURN(const Reply reply, s.Run(program));
  for (const Step& step : program.steps) {
    const std::string* name = WrittenName(step.operation);
    if (name == nullptr) continue;
    // Results have standard output to themselves.
    absl::FPrintF(files.empty() ? stdout : stderr, "%s\n",
                  Summary(*std::ranges::find(reply.residents, *name, &Resident::name)));
  }
  for (size_t i = 0; i < files.size(); ++i) {
    const absl::Status shown = Show(reply.outputs.at(program.outputs[i].name), files[i]);
    RETURN_IF_ERROR(
        Writes(program) ? Within("the writes have landed, but the result is lost", shown) : shown);
  }
  return absl::OkStatus();
}

}  // namespace

Command EvalCommand() {
  return {"eval",
          "Run statements in NumPy's spelling, as one atomic request",
          {{"TEXT", "Statements, parted by ; or by lines. The last expression is the result"}},
          {&kParam, &kIfVersion, &kOutput, &kDType, &kStats},
          {"eval '@points[@points[:, 2] > z].mean(axis=0)' --param z=0.5",
           "eval 'low = @points < 0; @points[low] = 0'",
           "eval 'x.npy.min(), x.npy.max()' -o range.npz"},
          RunEval};
}

}  // namespace tensift::cli
