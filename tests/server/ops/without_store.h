// Runs a program that neither loads nor stores, with no server around it.
#pragma once

#include <string>
#include <utility>

#include "core/base/error.h"
#include "server/ops/execute.h"

namespace tensift::ops {

class NoResidents : public Residents {
 public:
  absl::StatusOr<Tensor> Load(const std::string& /*name*/, Context& /*context*/) override {
    return Refusal();
  }
  absl::StatusOr<Tensor> Recall(const std::string& /*id*/, Context& /*context*/) override {
    return Refusal();
  }
  absl::Status Stage(const Output& /*output*/, Tensor /*tensor*/) override { return Refusal(); }
  absl::Status Stage(const op::Store& /*store*/, Tensor /*tensor*/) override { return Refusal(); }
  absl::Status Stage(const op::Append& /*append*/, Grown /*grown*/) override { return Refusal(); }
  std::optional<Tensor> Patchable(const std::string& /*name*/) override { return std::nullopt; }
  Appendable ToAppend(const std::string& /*name*/) override { return {}; }

 private:
  static absl::Status Refusal() { return Error(Reason::kInvalidProgram, "there is no store"); }
};

inline absl::StatusOr<TensorMap> Execute(Program program, Context& context) {
  ASSIGN_OR_RETURN(Plan plan, Plan::Of(std::move(program)));
  NoResidents residents;
  ASSIGN_OR_RETURN(Executed executed,
                   Execute(plan, std::exchange(plan.inputs(), {}), context, residents));
  return std::move(executed.outputs);
}

}  // namespace tensift::ops
