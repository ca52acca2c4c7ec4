#pragma once

#include <chrono>

#include "client/cpp/options.h"

namespace tensift::cli {

// One line on standard error, if that is a terminal. Short transfers draw nothing.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  // Wipes the line.
  ~ProgressBar();

  // Those of a call that draws this bar, which must outlive it.
  CallOptions Options();

 private:
  void Update(const Progress& progress);

  using Clock = std::chrono::steady_clock;

  Progress first_;  // The first report of the current direction, which came at `started_`.
  Clock::time_point started_;
  Clock::time_point next_draw_;
  bool drawn_ = false;
};

}  // namespace tensift::cli
