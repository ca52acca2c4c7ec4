// Runs a program that neither loads nor stores, with no server around it.
#pragma once

#include <string>
#include <utility>

#include "core/base/error.h"
#include "server/ops/check.h"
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
  bool Holds(const std::string& /*name*/, const Buffer& /*buffer*/) const override { return false; }

 private:
  static absl::Status Refusal() { return Error(Reason::kInvalidProgram, "there is no store"); }
};

inline absl::StatusOr<TensorMap> Execute(Program program, Context& context) {
  RETURN_IF_ERROR(CheckNames(program));
  NoResidents residents;
  return Execute(program, std::exchange(program.inputs, {}), context, residents,
                 [](const TensorMap&) { return absl::OkStatus(); });
}

}  // namespace tensift::ops
