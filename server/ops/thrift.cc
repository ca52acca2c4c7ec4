#include "server/ops/thrift.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace tensift::ops {
namespace {

// Less memory than this is not worth a pass of its own.
constexpr int64_t kSlightBytes = kMiB;
// Writing a tensor to new memory and reading it back takes about as long as this many instructions.
constexpr int kInstructionsInAStore = 32;

}  // namespace

bool Hoards(const Value& value) {
  absl::InlinedVector<std::pair<const Buffer*, int64_t>, 8> large;  // With the value's handles.
  value.state().ForEachHandle([&](const Buffer& buffer) {
    if (buffer.size() < kSlightBytes / 16) return;
    auto* known =
        std::ranges::find_if(large, [&](auto& seen) { return seen.first->Shares(buffer); });
    ++(known != large.end() ? *known : large.emplace_back(&buffer, 0)).second;
  });
  int64_t held = 0;
  for (const auto& [buffer, own] : large) held += buffer->handles() == own ? buffer->size() : 0;
  const Tensor dense{value.dtype(), value.shape(), {}, value.type().is_bit};
  return held > 2 * dense.buffer_size() + kSlightBytes;
}

bool IsWorthSharing(const Value& value, int readers) {
  const Formula& formula = value.state().formula;
  double effort = 0;
  for (const auto& [action, type, operands] : formula.tape()) {
    if (!operands.empty()) effort += kernels::EffortOf(action, type);
  }
  return formula.read_count() > 0 && effort * (readers - 1) >= kInstructionsInAStore;
}

}  // namespace tensift::ops
