#include "core/program/program_builder.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "core/program/operands.h"

namespace tensift {

ProgramBuilder::ProgramBuilder(Program start) : program_(std::move(start)) {
  for (const auto& [name, input] : program_.inputs) given_.insert(name);
  for (const Step& step : program_.steps) {
    if (!WrittenName(step.operation)) given_.insert(step.name);
  }
  for (const tensift::Output& output : program_.outputs) wanted_.insert(output.name);
}

Expr ProgramBuilder::Given(const std::string& name) {
  // Only its identity counts: it is never added, since it has a name already.
  Expr stand_in(Expr::Call{op::Recall{}, {}});
  added_.emplace(stand_in.identity(), Named{stand_in, name});
  return stand_in;
}

std::string ProgramBuilder::Output(const Expr& value) { return AddOutput(value, false); }
std::string ProgramBuilder::OutputShape(const Expr& value) { return AddOutput(value, true); }

void ProgramBuilder::Output(const Expr& value, const std::string& name) {
  if (std::string own = Add(value, "x"); own != name) {
    if (given_.contains(name)) {
      mistake_.Update(Error(Reason::kInvalidProgram, "the output ", Quoted(name),
                            " has the name of an input or a step; give that one another"));
    }
    // Only a step of this builder's can be renamed, and only once.
    if (given_.contains(own) || program_.inputs.contains(own) || renamed_.contains(own)) {
      own = Add(ReshapeLike(value, value), "x");
    }
    renamed_[own] = name;
  }
  if (wanted_.insert(name).second) program_.outputs.push_back({name});
}

void ProgramBuilder::Store(std::string name, const Expr& value, const StoreOptions& options) {
  op::Store store{std::move(name), {Add(value, "value")}, options.if_version, options.if_absent};
  if (options.ttl) store.ttl_millis = options.ttl->count();
  store.transient = options.transient;
  program_.steps.push_back({.operation = std::move(store), .place = place_});
}

void ProgramBuilder::Append(std::string name, const Expr& rows, std::optional<int64_t> if_version) {
  op::Append append{std::move(name), {Add(rows, "rows")}, if_version};
  program_.steps.push_back({.operation = std::move(append), .place = place_});
}

std::string ProgramBuilder::AddOutput(const Expr& value, bool shape_only) {
  std::string name = Add(value, "x");
  const auto listed = std::ranges::find(program_.outputs, name, &tensift::Output::name);
  if (listed == program_.outputs.end()) {
    program_.outputs.push_back({name, shape_only});
  } else {
    listed->shape_only &= shape_only;
  }
  return name;
}

std::string ProgramBuilder::Add(const Expr& value, std::string_view role) {
  if (const auto known = added_.find(value.identity()); known != added_.end()) {
    return known->second.name;
  }
  std::string name;
  if (const auto* call = value.get_if<Expr::Call>()) {
    name = AddStep(*call);
  } else if (const auto* tensor = value.get_if<Tensor>()) {
    name = AddInput(*tensor, role);
  } else if (const auto* scalar = value.get_if<Scalar>()) {
    name = AddInput(ScalarTensor(*scalar, DefaultDType(*scalar)), role);
  } else {
    mistake_.Update(*value.get_if<absl::Status>());
  }
  added_.emplace(value.identity(), Named{value, name});
  return name;
}

std::string ProgramBuilder::AddInput(const absl::StatusOr<Tensor>& tensor, std::string_view role) {
  mistake_.Update(tensor.status());
  if (!tensor.ok()) return "";
  // One Tensor becomes two expressions in `MaskedSelect(x, x > 0)`, and must travel once.
  const void* const elements = tensor->buffer.data();
  for (auto [alike, end] = inputs_.equal_range(elements); alike != end; ++alike) {
    const Tensor& input = program_.inputs.at(alike->second);
    if (input.dtype == tensor->dtype && input.shape == tensor->shape &&
        input.bit_packed == tensor->bit_packed) {
      return alike->second;
    }
  }
  const std::string name = FreshName(role);
  program_.inputs.emplace(name, *tensor);
  return inputs_.emplace(elements, name)->second;
}

std::string ProgramBuilder::AddStep(const Expr::Call& call) {
  const auto* load = std::get_if<op::Load>(&call.operation);
  if (load && loads_.contains(load->name)) return loads_[load->name];

  auto next = call.operands.begin();
  const Overloaded bind{
      [&](std::string_view field, auto& ref) { ref.name = Add(*next++, field); },
      [&](std::string_view field, Operand& operand) {
        const Expr& value = *next++;
        const auto* scalar = value.get_if<Scalar>();
        operand = scalar ? Operand(*scalar) : Ref{Add(value, field)};
      },
  };
  Step step{.operation = call.operation, .place = place_};
  ForEachOperand(step.operation, bind);

  step.name = FreshName(Name(step.operation));
  if (load) loads_[load->name] = step.name;
  return program_.steps.emplace_back(std::move(step)).name;
}

std::string ProgramBuilder::FreshName(std::string_view stem) {
  while (true) {
    const int use = ++stem_uses_[std::string(stem)];
    std::string name = use == 1 ? std::string(stem) : absl::StrCat(stem, "_", use);
    if (!given_.contains(name) && !wanted_.contains(name)) return name;
  }
}

absl::StatusOr<Program> ProgramBuilder::Finish(Program program) const {
  RETURN_IF_ERROR(mistake_);
  const auto rename = [this](std::string& name) {
    if (const auto found = renamed_.find(name); found != renamed_.end()) name = found->second;
  };
  const Overloaded in_use{
      [&](std::string_view, auto& ref) { rename(ref.name); },
      [&](std::string_view, Operand& operand) {
        if (auto* ref = std::get_if<Ref>(&operand)) rename(ref->name);
      },
  };
  for (Step& step : program.steps) {
    rename(step.name);
    ForEachOperand(step.operation, in_use);
  }
  return program;
}

}  // namespace tensift
