#include "server/ops/execute.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/program/uses.h"
#include "server/ops/check.h"
#include "server/ops/convert.h"
#include "server/ops/lower.h"
#include "server/ops/scope.h"

namespace tensift::ops {
namespace {

// Loads come first, and a value is sent to its outputs and stores as soon as it exists. So nothing
// that can fail follows the last computing step, which may therefore overwrite a resident tensor.
class Execution {
 public:
  Execution(const Program& program, Context& context, Residents& residents,
            BeforeOverwrite before_overwrite)
      : program_(program),
        wanted_(OutputsOf(program)),
        scope_(program),
        context_(context),
        residents_(residents),
        before_overwrite_(before_overwrite) {}

  absl::Status Run(TensorMap inputs) {
    for (auto& [name, input] : inputs) {
      if (scope_.reads(name) > 0) {
        ASSIGN_OR_RETURN(input, context_.Upload(std::move(input)));
      }
      RETURN_IF_ERROR(Define(name, std::move(input)));
    }
    std::vector<const Step*> computing;
    for (const Step& step : program_.steps) {
      if (const auto* load = std::get_if<op::Load>(&step.operation)) {
        RETURN_IF_ERROR(Define(step, residents_.Load(load->name, context_)));
      } else if (const auto* recall = std::get_if<op::Recall>(&step.operation)) {
        RETURN_IF_ERROR(Define(step, residents_.Recall(recall->id, context_)));
      } else if (Computes(step.operation)) {
        computing.push_back(&step);
      }
    }
    for (const Step* step : computing) {
      if (step == computing.back()) context_.set_lender(LenderFor(step->name));
      RETURN_IF_ERROR(Define(*step, Compute(step->operation)));
    }
    return absl::OkStatus();
  }

  TensorMap& outputs() { return outputs_; }

 private:
  absl::StatusOr<Tensor> Compute(const Operation& operation) {
    const auto lower = [&](const auto& op) -> absl::StatusOr<Tensor> {
      if constexpr (requires { Lower(op, scope_, context_); }) {
        return Lower(op, scope_, context_);
      } else {
        return Error(Reason::kInternal, "it computes nothing");
      }
    };
    return std::visit(lower, operation);
  }

  // The steps that store the value `name`.
  std::vector<const Step*> StoresOf(const std::string& name) const {
    std::vector<const Step*> stores;
    for (const Step& step : program_.steps) {
      const auto* store = std::get_if<op::Store>(&step.operation);
      if (store && store->value.name == name) stores.push_back(&step);
    }
    return stores;
  }

  // A result may take a resident tensor's buffer if all it does is replace that tensor.
  Context::Lender LenderFor(const std::string& result) {
    const std::vector<const Step*> stores = StoresOf(result);
    if (stores.empty() || scope_.reads(result) != 1) return nullptr;
    const std::string& name = std::get<op::Store>(stores[0]->operation).name;
    return [this, &name](const Buffer& buffer) -> absl::StatusOr<bool> {
      if (!residents_.Holds(name, buffer)) return false;
      if (!outputs_.empty()) RETURN_IF_ERROR(context_.WaitMidway());  // For their downloads.
      RETURN_IF_ERROR(before_overwrite_(outputs_));
      return true;
    };
  }

  absl::Status Define(const Step& step, absl::StatusOr<Tensor> result) {
    RETURN_IF_ERROR(InStep(program_, step, result.status()));
    return Define(step.name, *std::move(result));
  }

  absl::Status Define(const std::string& name, Tensor tensor) {
    scope_.Define(name, std::move(tensor));
    for (const Step* step : StoresOf(name)) {
      RETURN_IF_ERROR(InStep(program_, *step, Stage(std::get<op::Store>(step->operation))));
    }
    const auto output = std::ranges::find(wanted_, name, &Output::name);
    if (output == wanted_.end()) return absl::OkStatus();
    ASSIGN_OR_RETURN(outputs_[name], Deliver(*output));
    return absl::OkStatus();
  }

  // Resident bools are unpacked, so that one row of them can be read or patched alone.
  absl::Status Stage(const op::Store& store) {
    ASSIGN_OR_RETURN(Tensor tensor, Unpacked(context_, scope_.Take(store.value)));
    return residents_.Stage(store, std::move(tensor));
  }

  // Returns what the reply holds of the output.
  absl::StatusOr<Tensor> Deliver(const Output& output) {
    if (output.shape_only) return scope_.Header(output.name);
    Tensor tensor = scope_.Take(Ref{output.name});
    if (output.keep == Keep::kNever) return Export(std::move(tensor));
    if (tensor.dtype == DType::kBool) {
      ASSIGN_OR_RETURN(tensor, Packed(context_, std::move(tensor)));
    }
    if (tensor.byte_size() <= MaxSentBackBytes(output.keep)) return Export(std::move(tensor));
    // A dropped value lets go of its buffer now, so that a later step may overwrite it.
    if (output.keep == Keep::kIfSmall && tensor.byte_size() > kMaxSmallKeptBytes)
      tensor.buffer = {};
    RETURN_IF_ERROR(residents_.Stage(output, std::move(tensor)));
    return scope_.Header(output.name);
  }

  absl::StatusOr<Tensor> Export(Tensor tensor) {
    const bool pack = tensor.dtype == DType::kBool && program_.encoding == Encoding::kPackedBools;
    ASSIGN_OR_RETURN(
        tensor, pack ? Packed(context_, std::move(tensor)) : Unpacked(context_, std::move(tensor)));
    return context_.Download(std::move(tensor));
  }

  const Program& program_;
  const std::vector<Output> wanted_;
  Scope scope_;
  Context& context_;
  Residents& residents_;
  BeforeOverwrite before_overwrite_;
  TensorMap outputs_;
};

}  // namespace

absl::StatusOr<TensorMap> Execute(const Program& program, TensorMap inputs, Context& context,
                                  Residents& residents, BeforeOverwrite before_overwrite) {
  Execution execution(program, context, residents, before_overwrite);
  absl::Status status = execution.Run(std::move(inputs));
  context.set_lender(nullptr);
  // Even after a failure, downloads may still be writing to the outputs.
  status.Update(context.Wait());
  RETURN_IF_ERROR(status);
  return std::move(execution.outputs());
}

}  // namespace tensift::ops
