#pragma once

#include "kernels/cpu/cpu_stream.h"

namespace tensift::bench {

// A CPU stream that runs every piece on the calling thread.
inline kernels::Stream& OneThreadStream() {
  class OneThread : public kernels::Threads {
    absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) override {
      for (int64_t i = 0; i < count; ++i) piece(i);
      return absl::OkStatus();
    }
  };
  static OneThread thread;
  static const std::unique_ptr<kernels::Stream> stream = kernels::NewCpuStream(thread);
  return *stream;
}

}  // namespace tensift::bench
