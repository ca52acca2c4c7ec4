#include "tests/kernels/backend.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/cpu/cpu_stream.h"

namespace tensift {
namespace {

// A piece that writes past its seam, or counts on an earlier piece, fails here every time; with
// real threads it would fail now and then.
class ShuffledThreads : public kernels::Threads {
 public:
  absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) override {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::minstd_rand(count));
    if (std::ranges::is_sorted(order)) std::ranges::reverse(order);
    for (int64_t number : order) piece(number);
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<kernels::Stream> NewTestStream() {
  static ShuffledThreads threads;
  return kernels::NewCpuStream(threads);
}

}  // namespace tensift
