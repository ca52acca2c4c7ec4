// The requests of a test. Each is built once, and then sent over and over.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/loadtest/data.h"
#include "core/program/program.h"

namespace tensift::loadtest {

struct Job {
  Share share;
  Program program;
  int64_t sent_bytes = 0;  // Of elements, as they travel.
  // The resident tensor that one of the tester's own writes changes, in which case there is no
  // output. A second run changes nothing more, so the right result does not depend on how many have
  // landed.
  std::string target;
  std::optional<Tensor> expected;  // With --verify.
};

class Workload {
 public:
  static absl::StatusOr<Workload> Make(const Settings& settings, const Data& data);

  // In the order of the mix.
  const std::vector<Job>& jobs() const { return jobs_; }
  // What each server must hold. No other run has these names.
  const TensorMap& residents() const { return residents_; }

  // Which job the request with this number runs. Any stretch of numbers has close to the mix's
  // shares, and so has every n-th number.
  size_t JobOf(int64_t request) const;

 private:
  std::vector<Job> jobs_;
  std::vector<double> bounds_;  // The running sum of the weights.
  TensorMap residents_;
};

// The bytes of a tensor's elements on the wire, where a bool is one bit.
int64_t WireBytes(const Tensor& tensor);

}  // namespace tensift::loadtest
