// Folds requests into statistics, in memory that does not grow with the length of a test.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/loadtest/measurement.h"
#include "core/program/program.h"

namespace tensift::loadtest {

struct Failure {
  std::string reason;
  std::string message;
};

// One request. Times count from the phase's start.
struct Sample {
  size_t job = 0;
  size_t server = 0;
  Nanos due{};
  Nanos sent{};
  Nanos ended{};
  Nanos checking{};  // What the caller spent on the reply afterwards.
  bool without_caller = false;
  // A refusal or a lost connection can come at once, and would pass for a quick answer.
  bool has_latency = true;
  int64_t sent_bytes = 0;
  int64_t received_bytes = 0;
  Stats stats;
  std::optional<Failure> failure;
  std::vector<Failure> retries;
};

class Tally {
 public:
  Tally(const Phase& phase, size_t jobs, size_t servers);

  void Add(const Sample& sample);

  // The totals as if the phase ended at `now`.
  Figures SoFar(Nanos now) const { return total_.Over(Seconds(now)); }

  // `horizon` is Schedule's, and `cpu_cores` is Strain's.
  Measurement Finish(Nanos horizon, double cpu_cores) &&;

 private:
  struct Group {
    void Add(const Sample& sample);
    Figures Over(double seconds) const;

    int64_t requests = 0;
    int64_t errors = 0;
    int64_t retries = 0;
    int64_t sent_bytes = 0;
    int64_t received_bytes = 0;
    Histogram latency, queue, compute, peak_bytes;
  };

  struct Slice {
    void Add(const Slice& other);

    int64_t requests = 0;
    int64_t errors = 0;
    Histogram latency{2};
  };

  // Joins the slices in pairs.
  void Coarsen();
  std::vector<Interval> Timeline(Nanos end);

  Measurement result_;
  Group total_;
  std::vector<Group> by_job_;
  std::vector<Group> by_server_;
  std::vector<Slice> slices_;
  Nanos slice_length_ = std::chrono::milliseconds(100);
  Histogram lateness_;
  Nanos checking_{};
  Nanos last_end_{};
};

}  // namespace tensift::loadtest
