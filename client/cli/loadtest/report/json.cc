#include "nlohmann/json.hpp"

#include <cmath>

#include "client/cli/loadtest/report/report.h"
#include "client/cli/loadtest/report/tables.h"
#include "core/program/program.h"

namespace tensift::loadtest {
namespace {

using Json = nlohmann::ordered_json;

// Six places: the nanoseconds of a time in milliseconds.
double Trim(double number) { return std::round(number * 1e6) / 1e6; }

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ToJson(const Distribution& distribution) {
  Json json;
  if (distribution.count == 0) return json;
  for (const Statistic& each : kStatistics) json[each.key()] = Trim(distribution.*each.member);
  return json;
}

// Adds the figures to `json`.
Json ToJson(const Figures& figures, Json json = {}) {
  json["requests"] = figures.requests;
  json["successes"] = figures.requests - figures.errors;
  json["errors"] = figures.errors;
  json["retries"] = figures.retries;
  json["requests_per_second"] = Trim(figures.requests_per_second);
  json["sent_bytes_per_second"] = std::llround(figures.sent_bytes_per_second);
  json["received_bytes_per_second"] = std::llround(figures.received_bytes_per_second);
  json["latency_ms"] = ToJson(figures.latency);
  json["server_queue_ms"] = ToJson(figures.queue);
  json["server_compute_ms"] = ToJson(figures.compute);
  json["server_peak_bytes"] = ToJson(figures.peak_bytes);
  return json;
}

Json ToJson(const FailuresByReason& by_reason) {
  Json json = Json::object();
  for (const auto& [reason, failures] : by_reason) {
    json[reason] = {{"count", failures.count}, {"first_message", failures.first_message}};
  }
  return json;
}

Json SettingsJson(const Report& report) {
  const Settings& settings = report.settings;
  const Phase& phase = report.result.phase;
  const std::optional<Nanos> duration = DurationOf(settings);
  Json json;
  json["x"] = OrNull(report.x_text);
  json["mask"] = OrNull(report.mask_text);
  json["dtype"] = Name(report.x.dtype);
  json["shape"] = std::vector<int64_t>(report.x.shape.begin(), report.x.shape.end());
  json["density"] = Trim(report.density);
  json["pattern"] =
      report.mask_text.empty() ? Json(NameOf(settings.pattern.value_or(Pattern::kRandom))) : Json();
  if (!HasOperands(settings)) {
    for (const char* key : {"dtype", "shape", "density", "pattern"}) json[key] = nullptr;
  }
  json["seed"] = settings.seed;
  json["resident"] = settings.resident;
  json["rpc"] = settings.route ? NameOf(*settings.route) : "auto";
  json["tls"] = report.tls;
  json["device"] = report.device.empty() ? "auto" : report.device;
  json["connections_per_server"] = settings.connections;
  json["concurrency"] = phase.callers;
  json["rate"] = OrNull(phase.rate);
  json["arrivals"] = phase.rate ? Json(NameOf(phase.arrivals)) : Json();
  json["warmup_seconds"] = Seconds(settings.warmup);
  json["duration_seconds"] = duration ? Json(Seconds(*duration)) : Json();
  json["requests"] = OrNull(settings.requests);
  json["timeout_seconds"] = Seconds(settings.timeout);
  json["retries"] = settings.retries;
  json["verify"] = settings.verify;
  json["max_p99_ms"] = settings.max_p99 ? Json(Trim(1000 * Seconds(*settings.max_p99))) : Json();
  json["max_errors"] = nullptr;
  json["max_errors_percent"] = nullptr;
  if (const std::optional<ErrorLimit>& limit = settings.max_errors) {
    json[limit->percent ? "max_errors_percent" : "max_errors"] = limit->amount;
  }
  return json;
}

Json SweepJson(const Report& report) {
  if (!report.settings.sweep) return {};
  Json steps = Json::array();
  for (const SweepStep& step : report.steps) {
    steps.push_back(ToJson(step.figures, {{"rate", step.rate},
                                          {"held", step.misses.empty()},
                                          {"failures", step.misses},
                                          {"errors_by_reason", ToJson(step.errors)}}));
  }
  return {{"highest_rate", OrNull(report.highest_rate)}, {"steps", steps}};
}

Json TimelineJson(const std::vector<Interval>& timeline) {
  Json json = Json::array();
  for (const Interval& interval : timeline) {
    json.push_back({{"end_seconds", Trim(interval.end_seconds)},
                    {"requests", interval.requests},
                    {"requests_per_second", Trim(interval.requests_per_second)},
                    {"errors_per_second", Trim(interval.errors_per_second)},
                    {"latency_ms", ToJson(interval.latency)}});
  }
  return json;
}

Json ToJson(const Report& report) {
  const Measurement& result = report.result;
  const Settings& settings = report.settings;
  Json json = ToJson(result.total, {{"seconds", Trim(result.seconds)}});
  json["errors_by_reason"] = ToJson(result.errors);
  json["retries_by_reason"] = ToJson(result.retries);
  json["requests_by_device"] = result.by_device;
  json["wrong_results"] = report.wrong.count;
  json["passed"] = report.passed();
  json["failures"] = Faults(report);
  json["warnings"] = report.warnings;
  json["interrupted"] = report.interrupted;
  json["started_at"] = absl::FormatTime("%FT%TZ", report.started, absl::UTCTimeZone());
  json["settings"] = SettingsJson(report);
  json["tester"] = {{"version", Version()},
                    {"cores", report.cores},
                    {"cores_used", Trim(result.strain.cpu_cores)},
                    {"requests_without_free_caller", result.strain.without_caller},
                    {"lateness_ms", ToJson(result.strain.lateness)}};
  for (size_t i = 0; const Share& share : settings.mix) {
    json["operations"].push_back(
        ToJson(result.by_operation[i++], {{"name", share.name()}, {"weight", share.weight}}));
  }
  for (size_t i = 0; i < settings.servers.size(); ++i) {
    json["servers"].push_back(
        ToJson(result.by_server[i],
               {{"address", settings.servers[i]}, {"version", report.servers[i].version}}));
  }
  json["sweep"] = SweepJson(report);
  json["timeline"] = TimelineJson(result.timeline);
  json["beside"] = report.beside.empty() ? Json() : ToJson(report.beside[0]);
  return json;
}

}  // namespace

std::string AsJson(const Report& report) {
  return ToJson(report).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tensift::loadtest
