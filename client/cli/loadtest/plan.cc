#include "client/cli/loadtest/plan.h"

#include <algorithm>

#include "client/cli/usage_error.h"
#include "core/base/machine.h"
#include "core/base/units.h"

namespace tensift::loadtest {
namespace {

using cli::UsageError;

// Enough for 6,400 requests a second that take 10 ms each.
constexpr int64_t kOpenLoopCallers = 64;

absl::Status CheckTogether(const Settings& s) {
  if (s.sweep && !s.max_p99) return UsageError("--sweep needs a bound, as in --max-p99 10ms");
  if (s.sweep && s.requests) return UsageError("--sweep takes --duration, not --requests");
  const auto is_text = [](const Share& share) { return !share.op; };
  if (s.verify && std::ranges::any_of(s.mix, is_text)) {
    return UsageError("--verify knows the results of only the tester's own operations");
  }
  if (s.arrivals && !s.rate && !s.sweep) return UsageError("--arrivals needs --rate or --sweep");
  if (s.rate && s.requests && !s.duration && *s.requests / *s.rate > Seconds(kMaxDuration)) {
    return UsageError(*s.requests, " requests at ", *s.rate, " a second take more than ",
                      kMaxDuration.count(), "h");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Phase> PlanPhase(const Settings& settings) {
  RETURN_IF_ERROR(CheckTogether(settings));
  const int64_t connections = settings.connections * std::ssize(settings.servers);
  if (connections > kMaxConnections) {
    return UsageError(connections, " connections in all are more than ", kMaxConnections);
  }
  const bool open = settings.rate || settings.sweep;
  Phase phase{
      .callers = settings.concurrency.value_or(std::max(connections, open ? kOpenLoopCallers : 1)),
      .rate = settings.rate,
      .arrivals = settings.arrivals.value_or(Arrivals::kConstant),
      .requests = settings.requests.value_or(kMaxRequests)};
  if (!open && phase.callers < connections) {
    return UsageError("--concurrency ", phase.callers, " would leave some of the ", connections,
                      " connections idle");
  }
  phase.duration = DurationOf(settings).value_or(kMaxDuration);
  return phase;
}

absl::Status CheckFitsHere(std::string_view what, double bytes) {
  const int64_t spare = SpareMemory();
  if (bytes <= spare) return absl::OkStatus();
  return Error(Reason::kMemoryLimit, what, " would take ", FormatBytes(std::min(bytes, 0x1p62)),
               "; the tester keeps to ", FormatBytes(spare),
               ", half of this machine's memory or what fits its container");
}

}  // namespace tensift::loadtest
