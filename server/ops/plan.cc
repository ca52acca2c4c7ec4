#include "server/ops/plan.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/program/name_hint.h"
#include "core/program/routines.h"
#include "core/program/uses.h"
#include "server/ops/routines/routines.h"
#include "server/ops/signature.h"

namespace tensift::ops {

struct Plan::Names {
  std::map<std::string_view, int> slots;
  std::map<std::string, int> by_signature;
  // Those that an output or a store names. Each has a slot of its own, and so a buffer of its own.
  std::set<std::string_view> delivered;
};

int PlannedStep::SlotOf(std::string_view name) const {
  return std::ranges::find(operands, name, &std::pair<std::string_view, int>::first)->second;
}

absl::Status PlannedStep::Blame(const absl::Status& status) const {
  if (status.ok()) return status;
  if (!place.is_known()) {
    const auto* routine = std::get_if<op::Routine>(operation);
    const RoutineRow* row = routine ? FindRoutine(routine->function) : nullptr;
    return Within(absl::StrCat("step ", number, " (", row ? row->name : Name(*operation), ")"),
                  status);
  }
  const auto* load = std::get_if<op::Load>(operation);
  const Reason reason = ReasonOf(status);
  return Error(reason, FormatPlace(place), ": ", status.message(),
               load && reason == Reason::kNotFound ? HintForName(load->name) : "");
}

absl::StatusOr<Plan> Plan::Of(Program program, Loan loan) {
  if (program.steps.empty() && program.outputs.empty()) {
    return Error(Reason::kInvalidProgram, "the request has no steps and no outputs");
  }
  Plan plan(std::move(program), std::move(loan));
  Names names;
  for (const auto& [name, input] : plan.program_.inputs)
    names.slots.emplace(name, names.slots.size());
  plan.slots_.resize(names.slots.size());
  const std::vector<Output> outputs = OutputsOf(plan.program_);
  for (const Output& output : outputs) names.delivered.insert(output.name);
  for (const Step& step : plan.program_.steps) {
    const auto* store = std::get_if<op::Store>(&step.operation);
    if (store) names.delivered.insert(store->value.name);
  }
  int number = 0;
  for (const Step& step : plan.program_.steps) {
    const PlannedStep planned{&step.operation, number++, step.place};
    RETURN_IF_ERROR(planned.Blame(plan.AddStep(step, planned, names)));
  }
  for (const Output& output : outputs) RETURN_IF_ERROR(plan.AddOutput(output, names));
  plan.NoteReductions();
  if (!plan.loan_.inputs.empty()) plan.NoteBorrowed();
  return plan;
}

bool Plan::Replaces(std::string_view name) const {
  const auto loads = [name](const PlannedStep& step) {
    const auto* load = std::get_if<op::Load>(step.operation);
    return load != nullptr && load->name == name;
  };
  const auto stores = [name](const PlannedStep& step) {
    return *WrittenName(*step.operation) == name;
  };
  return std::ranges::any_of(stores_, stores) && std::ranges::none_of(steps_, loads);
}

bool Plan::ComputesFromItself(std::string_view name) const {
  std::vector<bool> derived(slots_.size());
  const auto derives = [&](const PlannedStep& step) {
    return std::ranges::any_of(step.operands,
                               [&](const auto& use) -> bool { return derived[use.second]; });
  };
  for (const PlannedStep& step : steps_) {
    const auto* load = std::get_if<op::Load>(step.operation);
    derived[step.result] = load ? load->name == name : derives(step);
  }
  return std::ranges::any_of(stores_, [&](const PlannedStep& step) {
    return std::get<op::Store>(*step.operation).name == name && derives(step);
  });
}

absl::Status Plan::AddStep(const Step& step, PlannedStep planned, Names& names) {
  absl::Status status;
  ForEachUse(step.operation, [&](const Use& use) {
    const auto found = names.slots.find(use.name);
    if (found == names.slots.end()) {
      return status.Update(Error(Reason::kInvalidProgram, use.field, " names ", Quoted(use.name),
                                 ", which is neither an input nor an earlier step's result"));
    }
    planned.operands.emplace_back(*found);
  });
  RETURN_IF_ERROR(status);

  if (const std::string* written = WrittenName(step.operation)) {
    if (step.name != kDefaultResultName) {
      return Error(Reason::kInvalidProgram, "it has no result to name ", Quoted(step.name));
    }
    if (std::exchange(residents_[*written], true)) {
      return Error(Reason::kInvalidProgram, "an earlier step writes ", Quoted(*written), " too");
    }
    const bool appends = std::holds_alternative<op::Append>(step.operation);
    reads_store_ |= appends;
    writes_store_ = true;
    CountReads(planned);
    (appends ? appends_ : stores_).push_back(std::move(planned));
    return absl::OkStatus();
  }

  planned.result = static_cast<int>(slots_.size());
  if (!names.delivered.contains(step.name)) {
    planned.result =
        names.by_signature.try_emplace(SignatureOf(planned), planned.result).first->second;
  }
  if (!names.slots.emplace(step.name, planned.result).second) {
    return Error(Reason::kInvalidProgram, "the name ", Quoted(step.name),
                 " is taken; give each step's result its own name");
  }
  if (planned.result < std::ssize(slots_)) return absl::OkStatus();
  CountReads(planned);
  if (const auto* load = std::get_if<op::Load>(&step.operation)) residents_.try_emplace(load->name);
  reads_store_ |= !Computes(step.operation);
  slots_.emplace_back();
  steps_.push_back(std::move(planned));
  return absl::OkStatus();
}

void Plan::CountReads(const PlannedStep& step) {
  const auto* operand = step.operands.begin();
  ForEachUse(*step.operation,
             [&](const Use& use) { slots_[operand++->second].reads += use.shape_only ? 0 : 1; });
}

void Plan::NoteReductions() {
  std::vector<int> uses(slots_.size());
  std::vector<bool> reduced(slots_.size());
  for (const auto* some : {&steps_, &stores_, &appends_}) {
    for (const PlannedStep& step : *some) {
      for (const auto& [name, slot] : step.operands) ++uses[slot];
      const auto* routine = std::get_if<op::Routine>(step.operation);
      has_routines_ |= routine != nullptr;
      if (routine && step.operands.size() == 1 && ReducesAllElements(*routine)) {
        reduced[step.operands[0].second] = true;
      }
    }
  }
  for (PlannedStep& step : steps_) {
    step.only_reduced =
        reduced[step.result] && uses[step.result] == 1 && !slots_[step.result].output;
  }
}

void Plan::NoteBorrowed() {
  const std::vector<bool> must_hold_still = MustHoldStill(*this);
  for (int slot = 0; const auto& [name, input] : program_.inputs) {
    slots_[slot].is_borrowed = loan_.inputs.contains(name) && !must_hold_still[slot];
    ++slot;
  }
}

absl::Status Plan::AddOutput(const Output& output, const Names& names) {
  const auto found = names.slots.find(output.name);
  if (found == names.slots.end()) {
    return Error(Reason::kInvalidProgram, "the output ", Quoted(output.name),
                 " is neither an input nor a step's result");
  }
  Slot& slot = slots_[found->second];
  if (slot.output) {
    return Error(Reason::kInvalidProgram, "the output ", Quoted(output.name), " is listed twice");
  }
  slot.output = output;
  if (!output.shape_only) ++slot.reads;
  writes_store_ |= output.keep != Keep::kNever;
  return absl::OkStatus();
}

}  // namespace tensift::ops
