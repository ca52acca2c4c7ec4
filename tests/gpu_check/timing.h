#pragma once

#include <algorithm>
#include <chrono>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/error.h"

namespace tensift {

// Of `runs` measurements, after two that warm up.
inline absl::StatusOr<double> Median(int runs,
                                     absl::FunctionRef<absl::StatusOr<double>()> measure) {
  std::vector<double> values;
  for (int run = -2; run < runs; ++run) {
    ASSIGN_OR_RETURN(const double value, measure());
    if (run >= 0) values.push_back(value);
  }
  std::ranges::sort(values);
  return values[runs / 2];
}

// By the host's clock.
inline absl::StatusOr<double> MedianSeconds(int runs, absl::FunctionRef<absl::Status()> call) {
  return Median(runs, [&]() -> absl::StatusOr<double> {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(call());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  });
}

// The script counts the lines that end in MISSED.
inline std::string_view Verdict(double ratio, double target) {
  return ratio < target ? "MISSED" : "met";
}

}  // namespace tensift
