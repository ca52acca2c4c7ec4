#pragma once

#include <atomic>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "tests/bench/workers/worker.h"

namespace tensift::bench {

// A job in which `callers` threads run `call` for `calls` times between them.
inline Job Crowd(Job call, const std::string& callers, const std::string& calls) {
  return [call = std::move(call), callers = std::stoi(callers), calls = std::stoi(calls)] {
    std::atomic<int> left = calls - callers;
    const auto work = [&] {
      absl::StatusOr<Tensor> result = call();
      while (result.ok() && --left >= 0) result = call();
      return result;
    };
    std::vector<std::future<absl::StatusOr<Tensor>>> others(callers - 1);
    for (auto& other : others) other = std::async(std::launch::async, work);
    absl::StatusOr<Tensor> result = work();
    for (auto& other : others) {
      if (absl::StatusOr<Tensor> theirs = other.get(); !theirs.ok()) result = std::move(theirs);
    }
    return result;
  };
}

}  // namespace tensift::bench
