#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensor/error.h"

namespace tensift {

// The median seconds of `runs` calls by the host's clock, after two that warm up.
inline absl::StatusOr<double> MedianSeconds(int runs, absl::FunctionRef<absl::Status()> call) {
  std::vector<double> seconds;
  for (int run = -2; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(call());
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (run >= 0) seconds.push_back(taken.count());
  }
  std::ranges::sort(seconds);
  return seconds[runs / 2];
}

}  // namespace tensift
