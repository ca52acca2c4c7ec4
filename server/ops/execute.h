// Runs a whole program on one stream.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "core/program/program.h"
#include "server/ops/context.h"

namespace tensift::ops {

// The resident tensors and kept values, as one request sees them.
class Residents {
 public:
  virtual ~Residents() = default;

  // These two give the tensor in the context's memory.
  virtual absl::StatusOr<Tensor> Load(const std::string& name, Context& context) = 0;
  virtual absl::StatusOr<Tensor> Recall(const std::string& id, Context& context) = 0;

  // Sets a tensor aside, to be stored if the request succeeds. It cannot fail for a tensor that has
  // the buffer that the name holds already.
  virtual absl::Status Stage(const op::Store& store, Tensor tensor) = 0;

  // The same for an output that is to be kept, and is too large to send back.
  virtual absl::Status Stage(const Output& output, Tensor tensor) = 0;

  virtual bool Holds(const std::string& name, const Buffer& buffer) const = 0;
};

// The last chance to refuse a request before it overwrites a resident tensor. It sees every output
// that has elements. After an OK, the stream must not give up on its work.
using BeforeOverwrite = absl::FunctionRef<absl::Status(const TensorMap& outputs)>;

// Runs a program that CheckNames accepts, and returns its outputs. They and the inputs are in host
// memory. `inputs` stands in for `program.inputs`: move it in, and steps will reuse its buffers.
// The stream is idle afterwards.
absl::StatusOr<TensorMap> Execute(const Program& program, TensorMap inputs, Context& context,
                                  Residents& residents, BeforeOverwrite before_overwrite);

}  // namespace tensift::ops
