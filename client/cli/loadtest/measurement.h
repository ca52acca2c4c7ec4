// What came of one phase, as plain data. Distributions of time are in milliseconds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "client/cli/loadtest/histogram.h"
#include "client/cli/loadtest/plan.h"

namespace tensift::loadtest {

struct Figures {
  int64_t requests = 0;  // Failed ones too.
  int64_t errors = 0;
  int64_t retries = 0;
  // These rates count only the requests that succeeded, and only their tensors' elements.
  double requests_per_second = 0;
  double sent_bytes_per_second = 0;
  double received_bytes_per_second = 0;
  Distribution latency;  // From when a request was due, until its answer or the tester's giving up.
  // The server's own account of those that succeeded.
  Distribution queue;
  Distribution compute;
  Distribution peak_bytes;
};

// The requests that ended in one slice of the time.
struct Interval {
  double end_seconds = 0;
  int64_t requests = 0;
  double requests_per_second = 0;
  double errors_per_second = 0;
  Distribution latency;
};

struct Failures {
  int64_t count = 0;
  std::string first_message;
};

// By a reason such as "OVERLOADED", or else by gRPC's code.
using FailuresByReason = std::map<std::string, Failures, std::less<>>;

// How much of the result is the tester's own doing.
struct Strain {
  double cpu_cores = 0;        // Its CPU time, over the phase's length.
  double checking_share = 0;   // Of the callers' time, the part that went to checking replies.
  int64_t without_caller = 0;  // Requests that fell due while every caller was busy.
  Distribution lateness;       // How long after their time the others were sent.
};

struct Quantile {
  double percent = 0;
  double milliseconds = 0;
};

struct Measurement {
  Phase phase;
  double seconds = 0;          // Until the last reply.
  double offered_seconds = 0;  // Until an open loop's last request was due, and one gap more.
  Figures total;
  std::vector<Figures> by_operation;  // In the order of the mix.
  std::vector<Figures> by_server;
  std::map<std::string, int64_t, std::less<>> by_device;
  FailuresByReason errors;
  FailuresByReason retries;
  std::vector<Quantile> quantiles;  // Of latency, ever closer to 100%.
  std::vector<Interval> timeline;
  Strain strain;
};

}  // namespace tensift::loadtest
