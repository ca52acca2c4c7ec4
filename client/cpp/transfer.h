// What travels for a program, and by which call. Knows nothing of gRPC.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "client/cpp/lender.h"
#include "client/cpp/options.h"
#include "core/program/program.h"

namespace tensift {

// Checks the inputs, drops the elements that nothing reads, and packs the bools that do not lie in
// the lender's memory.
absl::Status PrepareRequest(Program& program, Lender* lender = nullptr);

// The bytes of all the elements that the tensors have.
int64_t ElementBytes(const TensorMap& tensors);

// The call for a prepared program, by the rule in docs/protocol.md. kUnary is a guess: broadcasting
// can make a reply of any size from small inputs. `expected` is from ReplySizes.
Route ChooseRoute(const Program& program, std::optional<int64_t> expected = {});

// The room to lend for the reply, or nothing if the call is too small to gain from shared memory.
std::optional<int64_t> RoomFor(const Program& program, std::optional<int64_t> expected);

// Gives a buffer to each output of `reply` whose elements will come. Packed ones are on their way
// to UnpackOutputs, so they do not draw on `allocator`.
absl::Status AllocateOutputs(const Program& program, Reply& reply, Allocator& allocator);

absl::Status UnpackOutputs(Reply& reply, Allocator& allocator);

}  // namespace tensift
