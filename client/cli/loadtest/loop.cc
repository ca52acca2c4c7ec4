#include "client/cli/loadtest/loop.h"

#include <sys/prctl.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <latch>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "client/cli/loadtest/schedule.h"
#include "client/cli/loadtest/tally.h"
#include "client/cli/loadtest/verify.h"

namespace tensift::loadtest {
namespace {

constexpr auto kTick = std::chrono::milliseconds(100);
// Time for the callers to get going, which the first requests should not pay for.
constexpr auto kLeadIn = std::chrono::milliseconds(20);
constexpr auto kPauseWhenUnreachable = std::chrono::milliseconds(10);
constexpr auto kGraceAfterInterrupt = std::chrono::seconds(2);

Nanos CpuTime() { return Nanos(std::clock() * (std::nano::den / CLOCKS_PER_SEC)); }

Failure AsFailure(const absl::Status& status) {
  const Reason reason = ReasonOf(status);
  return {reason == Reason::kInternal ? absl::StatusCodeToString(status.code())
                                      : std::string(Name(reason)),
          std::string(status.message())};
}

// A write's reply has no elements. Fleet::CheckTargets looks at those afterwards.
std::optional<std::string> Mistake(const Job& job, const Reply& reply) {
  if (job.target.empty())
    return Difference(*job.share.op, reply.outputs.begin()->second, *job.expected);
  const auto stored = std::ranges::find(reply.residents, job.target, &Resident::name);
  if (stored != reply.residents.end() && stored->dtype == job.expected->dtype &&
      stored->shape == job.expected->shape) {
    return std::nullopt;
  }
  return absl::StrCat(job.share.name(), " did not report storing ", Describe(*job.expected));
}

class Loop {
 public:
  Loop(const Rig& rig, const Phase& phase)
      : rig_(rig), phase_(phase), schedule_(phase, rig.settings.seed), trays_(phase.callers) {}

  absl::StatusOr<Measurement> Run(const Observer& observer) {
    std::vector<std::jthread> callers;
    absl::Status hired;
    try {
      for (int64_t i = 0; i < phase_.callers; ++i) callers.emplace_back([this, i] { Call(i); });
    } catch (const std::system_error& error) {
      hired = Error(Reason::kLimitExceeded, "cannot start a thread for caller ", callers.size() + 1,
                    " of ", phase_.callers, ": ", error.what());
      schedule_.Cut(Nanos(0));
    }
    Tally tally(phase_, rig_.workload.jobs().size(), rig_.fleet.servers().size());
    const Nanos cpu_before = CpuTime();
    start_ = Clock::now() + kLeadIn;
    gate_.count_down();
    RETURN_IF_ERROR(hired);
    Watch(tally, observer);
    const double cpu_cores = Seconds(CpuTime() - cpu_before) / Seconds(Now() + kLeadIn);
    return std::move(tally).Finish(schedule_.horizon(), cpu_cores);
  }

 private:
  // Where a caller leaves its samples. It meets the watching thread here only once a tick.
  struct alignas(64) Tray {
    std::mutex mutex;
    std::vector<Sample> samples;
  };

  Nanos Now() const { return Clock::now() - start_; }

  void Watch(Tally& tally, const Observer& observer) {
    std::optional<Nanos> interrupted;
    std::vector<Sample> taken;
    for (bool over = false; !over;) {
      {
        std::unique_lock lock(mutex_);
        over = all_left_.wait_for(lock, kTick, [&] { return left_ == phase_.callers; });
      }
      if (!interrupted && rig_.interrupt.stop_requested()) {
        schedule_.Cut(*(interrupted = Now()));
        wake_.request_stop();
      }
      if (interrupted && Now() > *interrupted + kGraceAfterInterrupt) cancel_.request_stop();
      for (Tray& tray : trays_) {
        {
          const std::lock_guard lock(tray.mutex);
          taken.swap(tray.samples);
        }
        for (const Sample& sample : taken) tally.Add(sample);
        taken.clear();
      }
      if (!observer || Now() <= Nanos(0)) continue;
      const Figures so_far = tally.SoFar(Now());
      observer(std::max(Seconds(Now()) / Seconds(phase_.duration),
                        static_cast<double>(so_far.requests) / phase_.requests),
               so_far);
    }
  }

  // One caller's life.
  void Call(int64_t caller) {
    prctl(PR_SET_TIMERSLACK, 1);  // Or each sleep would run 50 us over.
    Sample sample;
    const CallOptions options{
        .allocator = &rig_.replies,
        .stop = cancel_.get_token(),
        .route = rig_.settings.route,
        .on_retry = [&](const absl::Status& why) { sample.retries.push_back(AsFailure(why)); }};
    gate_.wait();
    for (bool first = true;; first = false) {
      const Nanos free = Now();
      const std::optional<Schedule::Ticket> ticket = schedule_.Next(std::max(free, Nanos(0)));
      if (!ticket) break;
      if (ticket->due > free && !SleepUntil(ticket->due)) break;
      // A closed loop's caller keeps its connection, so that one slow server holds up no other.
      const int64_t turn = phase_.rate ? ticket->number : caller;
      sample = {.job = rig_.workload.JobOf(ticket->number),
                .server = rig_.fleet.ServerOf(turn),
                .due = ticket->due,
                .without_caller = !first && ticket->due < free};
      Send(rig_.fleet.ConnectionOf(turn), options, sample);
      const std::lock_guard lock(trays_[caller].mutex);
      trays_[caller].samples.push_back(std::move(sample));
    }
    const std::lock_guard lock(mutex_);
    if (++left_ == phase_.callers) all_left_.notify_one();
  }

  // False if it was cut short. A thread takes some 100 us to wake, which would count as latency. So
  // it wakes early and spins, though for no more than a tenth of the time between requests.
  bool SleepUntil(Nanos due) const {
    const Nanos early(static_cast<int64_t>(std::min(1e5, 1e8 / phase_.rate.value_or(1e8))));
    std::mutex unshared;
    std::unique_lock held(unshared);
    std::condition_variable_any().wait_until(held, wake_.get_token(), start_ + due - early,
                                             [] { return false; });
    if (Now() < due - early) return false;
    while (Now() < due) std::this_thread::yield();
    return true;
  }

  // Whether a request has waited for a caller for too long. This bounds an overloaded test's time.
  bool IsStale(const Sample& sample) const {
    const Nanos overtime = std::max<Nanos>(phase_.duration, std::chrono::seconds(1));
    return sample.without_caller && (sample.sent > std::min(sample.due + rig_.settings.timeout,
                                                            phase_.duration + overtime) ||
                                     cancel_.stop_requested());
  }

  void Send(const Client& client, const CallOptions& options, Sample& sample) const {
    const Job& job = rig_.workload.jobs()[sample.job];
    sample.ended = sample.sent = Now();
    if (IsStale(sample)) {
      sample.failure = {"NOT_SENT", "no caller came free in time"};
      return;
    }
    absl::StatusOr<Reply> reply = client.Run(job.program, options);
    sample.ended = Now();
    if (!reply.ok()) {
      sample.failure = AsFailure(reply.status());
      sample.has_latency =
          sample.ended - sample.sent > 0.9 * rig_.settings.timeout || cancel_.stop_requested();
      // A closed loop would spin on a server that is gone.
      if (!phase_.rate && ReasonOf(reply.status()) == Reason::kUnreachable)
        std::this_thread::sleep_for(kPauseWhenUnreachable);
      return;
    }
    sample.stats = std::move(reply->stats);
    sample.sent_bytes = job.sent_bytes;
    for (const auto& [name, output] : reply->outputs) sample.received_bytes += WireBytes(output);
    if (!job.expected) return;
    if (auto mistake = Mistake(job, *reply)) {
      sample.failure = {std::string(kWrongResult), *std::move(mistake)};
    }
    sample.checking = Now() - sample.ended;
  }

  const Rig& rig_;
  const Phase& phase_;
  Schedule schedule_;
  std::vector<Tray> trays_;
  std::latch gate_{1};
  Clock::time_point start_;  // Set before the gate opens.
  std::stop_source wake_;    // Ends the sleep of callers whose request is not yet due.
  std::stop_source cancel_;  // Ends the calls in flight.
  std::mutex mutex_;
  std::condition_variable all_left_;
  int64_t left_ = 0;  // The callers that have finished. Guarded by mutex_.
};

}  // namespace

absl::StatusOr<Measurement> RunPhase(const Rig& rig, const Phase& phase, const Observer& observer) {
  return Loop(rig, phase).Run(observer);
}

}  // namespace tensift::loadtest
