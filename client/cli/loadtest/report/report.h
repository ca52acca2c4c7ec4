// All that a test found, and the forms in which it can be written.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/loadtest/measurement.h"
#include "core/program/server_info.h"
#include "core/tensor/tensor.h"

namespace tensift::loadtest {

struct SweepStep {
  double rate = 0;
  Figures figures;
  FailuresByReason errors;
  std::vector<std::string> misses;  // None if the rate held.
};

struct Report {
  bool passed() const {
    return misses.empty() && wrong.count == 0 && std::ranges::all_of(beside, &Report::passed);
  }

  // This one, then any beside it.
  std::vector<const Report*> groups() const {
    std::vector<const Report*> all = {this};
    for (const Report& other : beside) all.push_back(&other);
    return all;
  }

  void AddWrong(const Failures& more) {
    if (wrong.count == 0) wrong.first_message = more.first_message;
    wrong.count += more.count;
  }

  Settings settings;
  absl::Time started;
  Tensor x;  // Has no elements.
  double density = 0;
  std::string x_text;  // The operands as the user wrote them. Empty if they were generated.
  std::string mask_text;
  bool tls = false;
  std::string device;               // The one asked for, if any was.
  int cores = 0;                    // The tester's.
  std::vector<ServerInfo> servers;  // In the order of the settings.

  Measurement result;
  std::vector<SweepStep> steps;  // By rising rate.
  std::optional<double> highest_rate;
  bool interrupted = false;
  Failures wrong;  // In any phase, the warm-up too.
  std::vector<std::string> misses;
  std::vector<std::string> warnings;

  std::vector<Report> beside;  // That of the second group of callers, if there was one.
};

std::string AsText(const Report& report);
std::string AsJson(const Report& report);
std::string AsCsv(const Report& report);
// One page, which has no script and loads nothing.
std::string AsHtml(const Report& report);

}  // namespace tensift::loadtest
