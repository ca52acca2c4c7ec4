#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <random>

#include "client/cli/loadtest/plan.h"

namespace tensift::loadtest {

// Hands the requests of a phase to whichever caller is free. In an open loop their times are fixed
// beforehand, so a slow server cannot put off the requests that would show it to be slow. Times
// count from the phase's start. Thread-safe.
class Schedule {
 public:
  struct Ticket {
    int64_t number = 0;
    Nanos due{};  // May lie in the past.
  };

  Schedule(const Phase& phase, int64_t seed) : phase_(phase), random_(seed) {}

  // Empty once no more requests are due before the end.
  std::optional<Ticket> Next(Nanos now);

  // Moves the end forward to `now`, if it lies later.
  void Cut(Nanos now);

  // Until when an open loop has offered load.
  Nanos horizon() const;

 private:
  mutable std::mutex mutex_;  // Guards everything below.
  Phase phase_;
  std::mt19937_64 random_;
  int64_t issued_ = 0;
  double periods_ = 0;  // When the next request is due, in mean gaps between two.
};

}  // namespace tensift::loadtest
