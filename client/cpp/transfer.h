// What travels for a program, and by which call. Knows nothing of gRPC.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "client/cpp/options.h"
#include "core/program/program.h"

namespace tensift {

// Checks the inputs, packs their bools, and drops the elements that nothing reads.
absl::Status PrepareRequest(Program& program);

// The bytes of all the elements that the tensors have.
int64_t ElementBytes(const TensorMap& tensors);

// The call for a prepared program, by the rule in docs/protocol.md. kUnary is a guess: broadcasting
// can make a reply of any size from small inputs.
Route ChooseRoute(const Program& program);

// Gives a buffer to each output of `reply` whose elements will come. Packed ones are on their way
// to UnpackOutputs, so they do not draw on `allocator`.
absl::Status AllocateOutputs(const Program& program, Reply& reply, Allocator& allocator);

absl::Status UnpackOutputs(Reply& reply, Allocator& allocator);

}  // namespace tensift
