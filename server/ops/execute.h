// Runs a whole program on one stream.
#pragma once

#include <optional>
#include <string>

#include "core/program/sharing.h"
#include "server/ops/append.h"
#include "server/ops/context.h"
#include "server/ops/overwrite.h"
#include "server/ops/plan.h"

namespace tensift::ops {

// The resident tensors and kept values, as one request sees them.
class Residents {
 public:
  virtual ~Residents() = default;

  // These two give the tensor in the context's memory.
  virtual absl::StatusOr<Tensor> Load(const std::string& name, Context& context) = 0;
  virtual absl::StatusOr<Tensor> Recall(const std::string& id, Context& context) = 0;

  // The tensor, if the request may write into its buffer: that is in the context's memory, and is
  // not also another name's or a kept value's.
  virtual std::optional<Tensor> Patchable(const std::string& name) = 0;

  virtual Appendable ToAppend(const std::string& name) = 0;

  // These two set a tensor aside, to be stored if the request succeeds.
  virtual absl::Status Stage(const op::Store& store, Tensor tensor) = 0;
  virtual absl::Status Stage(const op::Append& append, Grown grown) = 0;

  // The same for an output that is to be kept, and is too large to send back. One that is dropped
  // has no elements.
  virtual absl::Status Stage(const Output& output, Tensor tensor) = 0;
};

// All that a program has done but for changing the store.
struct Executed {
  // In host memory. They may share a buffer with an input or with what the store holds.
  TensorMap outputs;
  // Those that have no buffer because they lie in the loan's room, each with its offset in the
  // caller's memory.
  OffsetMap in_room;
  // The writes that give the staged tensors which are resident already their new elements.
  Overwrites patches;
};

// `inputs` stand in for those of the plan's program, and are in host memory: move them in, and
// steps will reuse their buffers. The stream is idle afterwards.
absl::StatusOr<Executed> Execute(const Plan& plan, TensorMap inputs, Context& context,
                                 Residents& residents);

}  // namespace tensift::ops
