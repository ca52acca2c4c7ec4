#include "client/cli/loadtest/verdict.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "client/cli/loadtest/report/tables.h"
#include "core/base/machine.h"
#include "core/text/address.h"

namespace tensift::loadtest {
namespace {

bool IsLocal(std::string_view address) {
  return address.starts_with("127.") || address.starts_with("localhost:") ||
         address.starts_with("[::1]:") || IsUnixAddress(address);
}

// A backlog that grows shows as replies that go on after the last request was due.
bool FellBehind(const Measurement& m) {
  return m.phase.rate && m.seconds - m.total.latency.min / 1000 > 1.05 * m.offered_seconds;
}

// p99 is a promise to 99 requests in 100, which a failed one does not keep.
std::optional<ErrorLimit> ErrorLimitOf(const Settings& settings) {
  if (settings.max_errors) return settings.max_errors;
  if (settings.sweep) return ErrorLimit{0};
  if (settings.max_p99) return ErrorLimit{1, true};
  return std::nullopt;
}

// Such as " (mostly OVERLOADED)", or nothing if there are no errors.
std::string MainReason(const FailuresByReason& errors) {
  if (errors.empty()) return "";
  const auto most =
      std::ranges::max_element(errors, {}, [](const auto& entry) { return entry.second.count; });
  return absl::StrCat(" (", errors.size() > 1 ? "mostly " : "", most->first, ")");
}

}  // namespace

std::vector<std::string> Misses(const Settings& settings, const Measurement& m) {
  const Figures& total = m.total;
  const std::string why = MainReason(m.errors);
  if (total.requests == total.errors) return {"no request succeeded" + why};
  std::vector<std::string> misses;
  if (settings.max_p99 && total.latency.p99 > 1000 * Seconds(*settings.max_p99)) {
    misses.push_back(absl::StrCat("p99 is ", FormatTime(total.latency.p99), ", above ",
                                  FormatTime(1000 * Seconds(*settings.max_p99))));
  }
  if (const std::optional<ErrorLimit> limit = ErrorLimitOf(settings)) {
    const auto [amount, percent] = *limit;
    if (total.errors > (percent ? amount * total.requests / 100 : amount)) {
      misses.push_back(absl::StrCat(FormatCount(total.errors), " of ", FormatCount(total.requests),
                                    " requests failed, more than ", amount, percent ? "%" : "",
                                    why));
    }
  }
  if (settings.sweep && FellBehind(m)) misses.emplace_back("the replies fell behind");
  return misses;
}

std::vector<std::string> Doubts(const Settings& settings, const Measurement& m) {
  if (m.total.requests == 0) return {};
  std::vector<std::string> doubts;
  const Strain& strain = m.strain;
  const int cores = AvailableCores();
  if (strain.cpu_cores > 0.8 * cores) {
    doubts.push_back(absl::StrFormat(
        "The tester is the bottleneck: it used %.1f of its %d cores. Give it more, or run several.",
        strain.cpu_cores, cores));
  } else if (strain.cpu_cores > 0.3 * cores && std::ranges::any_of(settings.servers, IsLocal)) {
    doubts.push_back(absl::StrFormat(
        "The tester used %.1f of the %d cores that it shares with the server, which would do more "
        "on a machine of its own.",
        strain.cpu_cores, cores));
  }
  if (strain.checking_share > 0.1) {
    doubts.push_back(absl::StrFormat(
        "The tester is a bottleneck: its callers spent %.0f%% of their time on --verify.",
        100 * strain.checking_share));
  }
  if (strain.lateness.p99 > std::max(1.0, m.total.latency.p99 / 4)) {
    doubts.push_back(absl::StrCat("The tester is a bottleneck: it woke ",
                                  FormatTime(strain.lateness.p99),
                                  " late at p99, and the latencies include that."));
  }
  if (strain.without_caller > m.total.requests / 100) {
    doubts.push_back(absl::StrFormat(
        "%.0f%% of the requests fell due while all %d callers were busy, and the latencies include "
        "their wait. Unless the server is saturated or stalled, the tester is the bottleneck: "
        "raise --concurrency.",
        100.0 * strain.without_caller / m.total.requests, m.phase.callers));
  }
  if (settings.max_p99 && m.total.requests < 100) {
    doubts.emplace_back("With fewer than 100 requests, p99 is about the slowest one.");
  }
  return doubts;
}

}  // namespace tensift::loadtest
