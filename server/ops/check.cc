#include "server/ops/check.h"

#include <set>
#include <string_view>

#include "core/base/error.h"
#include "core/program/uses.h"

namespace tensift::ops {
namespace {

using Names = std::set<std::string_view>;

absl::Status CheckStep(const Step& step, Names& defined, Names& stored) {
  absl::Status status;
  ForEachUse(step.operation, [&](const Use& use) {
    if (defined.contains(use.name)) return;
    status.Update(Error(Reason::kInvalidProgram, use.field, " names ", Quoted(use.name),
                        ", which is neither an input nor an earlier step's result"));
  });
  RETURN_IF_ERROR(status);

  const auto* store = std::get_if<op::Store>(&step.operation);
  if (store == nullptr) {
    if (defined.insert(step.name).second) return absl::OkStatus();
    return Error(Reason::kInvalidProgram, "the name ", Quoted(step.name),
                 " is taken; give each step's result its own name");
  }
  if (step.name != kDefaultResultName) {
    return Error(Reason::kInvalidProgram, "it has no result to name ", Quoted(step.name));
  }
  if (stored.insert(store->name).second) return absl::OkStatus();
  return Error(Reason::kInvalidProgram, "an earlier step stores ", Quoted(store->name), " too");
}

}  // namespace

absl::Status CheckNames(const Program& program) {
  if (program.steps.empty() && program.outputs.empty()) {
    return Error(Reason::kInvalidProgram, "the request has no steps and no outputs");
  }
  Names defined;
  Names stored;
  for (const auto& [name, input] : program.inputs) defined.insert(name);
  for (const Step& step : program.steps) {
    RETURN_IF_ERROR(InStep(program, step, CheckStep(step, defined, stored)));
  }
  Names listed;
  for (const Output& output : program.outputs) {
    if (!defined.contains(output.name)) {
      return Error(Reason::kInvalidProgram, "the output ", Quoted(output.name),
                   " is neither an input nor a step's result");
    }
    if (!listed.insert(output.name).second) {
      return Error(Reason::kInvalidProgram, "the output ", Quoted(output.name), " is listed twice");
    }
  }
  return absl::OkStatus();
}

absl::Status InStep(const Program& program, const Step& step, const absl::Status& status) {
  if (status.ok()) return status;
  return Within(
      absl::StrCat("step ", &step - program.steps.data(), " (", Name(step.operation), ")"), status);
}

}  // namespace tensift::ops
