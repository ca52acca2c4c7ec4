#include "core/program/program_builder.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "core/program/operands.h"

namespace tensift {

std::string ProgramBuilder::Output(const Expr& value) { return AddOutput(value, false); }
std::string ProgramBuilder::OutputShape(const Expr& value) { return AddOutput(value, true); }

void ProgramBuilder::Store(std::string name, const Expr& value, const StoreOptions& options) {
  op::Store store{std::move(name), {Add(value, "value")}, options.if_version, options.if_absent};
  if (options.ttl) store.ttl_millis = options.ttl->count();
  store.transient = options.transient;
  program_.steps.push_back({std::move(store)});
}

void ProgramBuilder::Append(std::string name, const Expr& rows, std::optional<int64_t> if_version) {
  op::Append append{std::move(name), {Add(rows, "rows")}, if_version};
  program_.steps.push_back({std::move(append)});
}

absl::StatusOr<Program> ProgramBuilder::Build() const {
  RETURN_IF_ERROR(mistake_);
  return program_;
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
  for (const auto& [name, input] : program_.inputs) {
    if (input.buffer.data() == tensor->buffer.data() && input.dtype == tensor->dtype &&
        input.shape == tensor->shape && input.bit_packed == tensor->bit_packed) {
      return name;
    }
  }
  return program_.inputs.emplace(FreshName(role), *tensor).first->first;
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
  Step step{call.operation};
  ForEachOperand(step.operation, bind);

  step.name = FreshName(Name(step.operation));
  if (load) loads_[load->name] = step.name;
  return program_.steps.emplace_back(std::move(step)).name;
}

std::string ProgramBuilder::FreshName(std::string_view stem) {
  const int use = ++stem_uses_[std::string(stem)];
  return use == 1 ? std::string(stem) : absl::StrCat(stem, "_", use);
}

}  // namespace tensift
