// Giving a plan's inputs their buffers.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/cpu/cpu_stream.h"
#include "server/ops/plan.h"
#include "server/runtime/account.h"

namespace tensift::runtime {

// Charges the account for each input whose elements are read. One that is borrowed gets its range
// of the loan, and any other a new buffer.
absl::Status AllocateInputs(ops::Plan& plan, Account& account);

// Fills the new buffers of the inputs that were lent and cannot be read where they lie.
absl::Status CopyLentInputs(const ops::Plan& plan, kernels::Threads& threads);
// How many bytes that moves.
int64_t LentBytesToCopy(const ops::Plan& plan);

}  // namespace tensift::runtime
