#include "server/runtime/inputs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/units.h"

namespace tensift::runtime {
namespace {

struct LentInput {
  const Buffer& lent;
  const Tensor& own;
};

std::vector<LentInput> InputsToCopy(const ops::Plan& plan) {
  std::vector<LentInput> inputs;
  auto slots = plan.slots().begin();
  for (const auto& [name, input] : plan.program().inputs) {
    const ops::Slot& slot = *slots++;
    const auto lent = plan.loan().inputs.find(name);
    if (lent == plan.loan().inputs.end() || slot.is_borrowed || slot.reads == 0) continue;
    inputs.push_back({lent->second, input});
  }
  return inputs;
}

}  // namespace

absl::Status AllocateInputs(ops::Plan& plan, Account& account) {
  auto slots = plan.slots().begin();
  for (auto& [name, input] : plan.inputs()) {
    const ops::Slot& slot = *slots++;
    if (slot.reads == 0 || input.size() == 0) continue;
    if (slot.is_borrowed) {
      ASSIGN_OR_RETURN(input.buffer, account.Borrow(plan.loan().inputs.at(name)));
      continue;
    }
    const Buffer written = std::move(input.buffer);  // A list in a text has its elements already.
    ASSIGN_OR_RETURN(input.buffer, account.Allocate(input.buffer_size()));
    std::copy_n(written.data(), std::min(written.size(), input.buffer.size()), input.buffer.data());
  }
  return absl::OkStatus();
}

absl::Status CopyLentInputs(const ops::Plan& plan, kernels::Threads& threads) {
  for (const auto& [lent, own] : InputsToCopy(plan)) {
    RETURN_IF_ERROR(threads.ParallelFor(CeilDiv(lent.size(), kMiB), [&](int64_t piece) {
      const int64_t at = piece * kMiB;
      std::copy_n(lent.data(at), std::min(kMiB, lent.size() - at), own.buffer.data(at));
    }));
    if (own.bit_packed) ClearSpareBits(own);
  }
  return absl::OkStatus();
}

int64_t LentBytesToCopy(const ops::Plan& plan) {
  int64_t bytes = 0;
  for (const LentInput& input : InputsToCopy(plan)) bytes += input.lent.size();
  return bytes;
}

}  // namespace tensift::runtime
