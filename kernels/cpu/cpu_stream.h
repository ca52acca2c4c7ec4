// The CPU back end. Its stream does each piece of work before the call returns.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/stream.h"

namespace tensift::kernels {

// The threads that a CPU stream may use.
class Threads {
 public:
  virtual ~Threads() = default;

  // Calls `piece` once for each number below `count`, in any order and on any threads, and returns
  // when all are over. An error means that the work is no longer wanted, and some was skipped.
  virtual absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) = 0;
};

// `threads` must outlive the stream, which costs next to nothing to make.
std::unique_ptr<Stream> NewCpuStream(Threads& threads);

// Calls `visit` with ranges of bytes that together hold all that `write` may store to. They may
// overlap, and take in some bytes near it. Its mask or offsets must be in host memory.
// `write` is a Copy, an Evaluate of elements, a Blend, an Expand or a Scatter.
void ForEachWritten(const Primitive& write,
                    absl::FunctionRef<void(const std::byte* begin, const std::byte* end)> visit);

// Highway's name for the instruction set in use, such as "AVX2".
std::string_view SimdTarget();

}  // namespace tensift::kernels
