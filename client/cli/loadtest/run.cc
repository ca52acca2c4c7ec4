#include "client/cli/loadtest/run.h"

#include <algorithm>
#include <barrier>
#include <future>
#include <utility>

#include "client/cli/loadtest/interrupt.h"
#include "client/cli/loadtest/loop.h"
#include "client/cli/loadtest/reply_pool.h"
#include "client/cli/loadtest/report/tables.h"
#include "client/cli/loadtest/sweep.h"
#include "client/cli/loadtest/verdict.h"
#include "client/cli/loadtest/verify.h"
#include "core/base/machine.h"

namespace tensift::loadtest {
namespace {

// The phases of one test, and the report that they fill.
class Test {
 public:
  Test(const Rig& rig, std::barrier<>& together, const Display& display, Report& report)
      : rig_(rig),
        settings_(rig.settings),
        together_(together),
        display_(display),
        report_(report) {}

  absl::Status Run(Phase phase) {
    Phase warmup = phase;
    warmup.duration = settings_.warmup;
    warmup.requests = kMaxRequests;
    // A sweep without a first rate takes one from what a closed loop can do.
    const bool probes = settings_.sweep && !phase.rate;
    if (probes) {
      warmup.duration = std::max(warmup.duration, phase.duration / 5);
      warmup.arrivals = Arrivals::kConstant;
    }
    ASSIGN_OR_RETURN(const Measurement warm, Measure("warming up", warmup));
    if (!warm.errors.empty()) {
      report_.warnings.push_back(absl::StrCat(
          "In the warm-up, which the figures leave out, ", FormatCount(warm.total.errors),
          " requests failed: ", warm.errors.begin()->second.first_message));
    }
    if (probes) {
      phase.rate =
          RoundRate(std::max(warm.total.requests_per_second / 4, 1 / Seconds(phase.duration)));
    }
    if (settings_.sweep && !stopped()) return RunSweep(phase);
    ASSIGN_OR_RETURN(report_.result, Measure("measuring", phase));
    report_.misses = Misses(settings_, report_.result);
    Warn(report_.result);
    return absl::OkStatus();
  }

 private:
  bool stopped() const { return rig_.interrupt.stop_requested(); }

  void Warn(const Measurement& measurement, std::string_view context = "") {
    for (const std::string& doubt : Doubts(settings_, measurement)) {
      report_.warnings.push_back(absl::StrCat(context, doubt));
    }
  }

  absl::StatusOr<Measurement> Measure(const std::string& activity, Phase phase) {
    together_.arrive_and_wait();
    if (stopped()) phase.duration = Nanos(0);
    Observer observer;
    if (display_ && phase.duration > Nanos(0)) observer = std::bind_front(display_, activity);
    ASSIGN_OR_RETURN(Measurement measurement, RunPhase(rig_, phase, observer));
    if (const auto wrong = measurement.errors.find(kWrongResult);
        wrong != measurement.errors.end()) {
      report_.AddWrong(wrong->second);
    }
    return measurement;
  }

  // The result is the highest step that held, or else the last. What ended the climb is in the
  // lowest step that missed, so the warnings are about that one.
  absl::Status RunSweep(Phase phase) {
    Sweep sweep(*phase.rate, 1 / Seconds(phase.duration));
    std::optional<Measurement> limit;
    while (report_.misses.empty() && (phase.rate = sweep.next())) {
      const std::string at = absl::StrCat("at ", FormatNumber(*phase.rate));
      ASSIGN_OR_RETURN(Measurement step, Measure(at + "/s", phase));
      if (stopped()) {
        if (!report_.highest_rate) report_.result = std::move(step);
        break;
      }
      const std::vector<std::string> misses = Misses(settings_, step);
      sweep.Record(misses.empty());
      AddStep({*phase.rate, step.total, step.errors, misses});
      if (misses.empty()) {
        report_.highest_rate = phase.rate;
      } else if (const auto lost = step.errors.find(Name(Reason::kUnreachable));
                 lost != step.errors.end()) {
        report_.misses = {
            absl::StrCat("a server was lost ", at, " a second: ", lost->second.first_message)};
      } else {
        limit = step;
      }
      if (misses.empty() || !report_.highest_rate) report_.result = std::move(step);
    }
    const Measurement& telling = limit ? *limit : report_.result;
    Warn(telling, absl::StrCat("At ", FormatNumber(*telling.phase.rate), " a second: "));
    if (!report_.highest_rate && report_.misses.empty() && !stopped()) {
      report_.misses = {absl::StrCat("no rate held; at ", FormatNumber(report_.steps[0].rate),
                                     " a second, ", report_.steps[0].misses[0])};
    }
    return absl::OkStatus();
  }

  // A second try at a rate replaces the first.
  void AddStep(SweepStep step) {
    auto place = std::ranges::lower_bound(report_.steps, step.rate, {}, &SweepStep::rate);
    if (place != report_.steps.end() && place->rate == step.rate) {
      if (step.misses.empty()) {
        report_.warnings.push_back(absl::StrCat(
            "At ", FormatNumber(step.rate), " a second, only the second try held. In the first, ",
            place->misses[0], "."));
      }
      place = report_.steps.erase(place);
    }
    report_.steps.insert(place, std::move(step));
  }

  const Rig& rig_;
  const Settings& settings_;
  std::barrier<>& together_;
  const Display& display_;
  Report& report_;
};

// Longer than a test can take, if each phase runs into overtime and then waits for a timeout.
Nanos Lifetime(const Settings& settings, const Phase& phase) {
  const std::chrono::duration<double> at_rate(phase.requests / phase.rate.value_or(kMinRate));
  const auto length = std::chrono::duration_cast<Nanos>(
      std::min<std::chrono::duration<double>>(phase.duration, at_rate));
  const int phases = settings.sweep ? Sweep::kMostSteps + 1 : 1;
  return 2 * settings.warmup + settings.timeout + phases * (2 * length + settings.timeout) +
         std::chrono::minutes(10);
}

absl::Status PrepareAndRun(const Rig& rig, Fleet& fleet, const Phase& phase,
                           std::barrier<>& together, const Display& display, Report& report) {
  const Settings& settings = rig.settings;
  // A tight --timeout is not meant for the calls around the test, which meet cold memory.
  const auto patience =
      std::chrono::ceil<std::chrono::milliseconds>(settings.timeout) + std::chrono::seconds(30);
  ASSIGN_OR_RETURN(const int64_t reply_bytes, fleet.Prepare(rig.workload, Lifetime(settings, phase),
                                                            {.timeout = patience,
                                                             .allocator = &rig.replies,
                                                             .stop = rig.interrupt,
                                                             .route = settings.route}));
  RETURN_IF_ERROR(CheckFitsHere(absl::StrCat("the replies to --concurrency ", phase.callers),
                                static_cast<double>(reply_bytes) * phase.callers));
  RETURN_IF_ERROR(Test(rig, together, display, report).Run(phase));
  report.interrupted = rig.interrupt.stop_requested();
  if (report.interrupted && (settings.max_p99 || settings.max_errors)) {
    report.misses.emplace_back("the test was interrupted, so its thresholds are unproven");
  }

  const auto wrong = fleet.CheckTargets(
      rig.workload, report.interrupted ? CallOptions{.timeout = std::chrono::seconds(5)}
                                       : CallOptions{.timeout = patience, .stop = rig.interrupt});
  if (!wrong.ok()) {
    report.misses.push_back(
        absl::StrCat("the tensors that were written went unverified: ", wrong.status().message()));
    return absl::OkStatus();
  }
  for (const std::string& difference : *wrong) report.AddWrong({1, difference});
  return absl::OkStatus();
}

absl::StatusOr<Report> RunGroup(const Group& group, std::barrier<>& together,
                                const std::stop_token& stop, const Display& display) {
  const auto& [settings, phase, data, client] = group;
  ASSIGN_OR_RETURN(const Workload workload, Workload::Make(settings, data));
  ASSIGN_OR_RETURN(Fleet fleet, Fleet::Connect(settings, client, stop));
  Report report{.settings = settings,
                .started = absl::Now(),
                .x = {data.x.dtype, data.x.shape},
                .density = static_cast<double>(data.kept) / data.mask.size(),
                .tls = client.tls.in_use(),
                .device = client.device,
                .cores = AvailableCores()};
  for (const Fleet::Server& server : fleet.servers()) report.servers.push_back(server.info);

  if (data.kept == 0 && settings.density.value_or(1) > 0) {
    report.warnings.emplace_back("The mask has no true element.");
  }

  ReplyPool replies;
  const absl::Status ran = PrepareAndRun({settings, workload, fleet, replies, stop}, fleet, phase,
                                         together, display, report);
  std::string failure(ran.message());
  for (std::string& warning : fleet.Clear()) {
    absl::StrAppend(&failure, "\n", warning);
    report.warnings.push_back(std::move(warning));
  }
  if (!ran.ok()) return Error(ReasonOf(ran), failure);
  return report;
}

}  // namespace

absl::StatusOr<std::vector<Report>> RunTest(std::span<const Group> groups, const Display& display) {
  Interrupt interrupt;
  RaiseDescriptorLimit();  // Each connection takes one.
  std::barrier together(std::ssize(groups));
  absl::Status first_failure;
  const auto run = [&](const Group& group) {
    const bool is_first = &group == groups.data();
    absl::StatusOr<Report> report =
        RunGroup(group, together, interrupt.token(), is_first ? display : Display());
    // The other groups may then fail only because they were stopped.
    if (!report.ok() && interrupt.Raise()) {
      first_failure = is_first ? report.status() : Within("after --beside", report.status());
    }
    together.arrive_and_drop();
    return report;
  };
  std::vector<std::future<absl::StatusOr<Report>>> running;
  for (const Group& group : groups)
    running.push_back(std::async(std::launch::async, run, std::cref(group)));
  for (const auto& each : running) each.wait();
  RETURN_IF_ERROR(first_failure);
  std::vector<Report> reports;
  for (auto& each : running) {
    ASSIGN_OR_RETURN(reports.emplace_back(), each.get());
  }
  return reports;
}

}  // namespace tensift::loadtest
