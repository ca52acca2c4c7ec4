#include "client/cli/loadtest/report/tables.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/error.h"

namespace tensift::loadtest {
namespace {

using cli::Row;

std::string Several(int64_t count, std::string_view noun) {
  return absl::StrCat(FormatCount(count), " ", noun, count == 1 ? "" : "s");
}

std::string RoundedBytes(double bytes) { return FormatBytes(std::llround(bytes)); }

std::string DescribeMix(const std::vector<Share>& mix) {
  double total = 0;
  for (const Share& share : mix) total += share.weight;
  return absl::StrJoin(mix, ", ", [&](std::string* out, const Share& share) {
    absl::StrAppend(out, share.name());
    if (mix.size() > 1) absl::StrAppend(out, " ", FormatNumber(100 * share.weight / total), "%");
  });
}

std::string DescribeLoad(const Report& report) {
  const Phase& phase = report.result.phase;
  if (!phase.rate) return absl::StrCat("closed loop of ", Several(phase.callers, "caller"));
  return absl::StrCat("open loop at ", FormatNumber(*phase.rate), " requests a second, ",
                      NameOf(phase.arrivals), " arrivals, up to ", phase.callers, " in flight");
}

std::string DescribeServer(const std::string& address, const ServerInfo& info) {
  std::string text = absl::StrCat(address, " (tensift ", info.version);
  for (const DeviceInfo& device : info.devices) {
    absl::StrAppend(&text, "; ", device.name, ": ", Several(device.workers, "worker"), ", ",
                    FormatBytes(device.memory_limit_bytes));
  }
  return text + (info.data_dir.empty() ? "; in memory)" : "; durable)");
}

Table Distributions(const Figures& total) {
  Table table{"Each request", {{""}}};
  for (const Statistic& statistic : kStatistics) table.rows[0].emplace_back(statistic.name);
  const auto add = [&](std::string name, const Distribution& values, auto format) {
    if (values.count == 0) return;
    Row& row = table.rows.emplace_back(Row{std::move(name)});
    for (const Statistic& statistic : kStatistics) row.push_back(format(values.*statistic.member));
  };
  add("latency", total.latency, FormatTime);
  add("server queue", total.queue, FormatTime);
  add("server compute", total.compute, FormatTime);
  add("server memory", total.peak_bytes, RoundedBytes);
  return table;
}

Table Comparison(std::string title, std::string heading) {
  return {
      std::move(title),
      {{std::move(heading), "requests", "errors", "a second", "p50", "p99", "max", "compute p50"}}};
}

Row Compared(std::string_view name, const Figures& figures) {
  return {std::string(name),
          FormatCount(figures.requests),
          FormatCount(figures.errors),
          FormatNumber(figures.requests_per_second),
          FormatTime(figures.latency.p50),
          FormatTime(figures.latency.p99),
          FormatTime(figures.latency.max),
          FormatTime(figures.compute.p50)};
}

Table SweepTable(const Report& report) {
  Table table = Comparison("Sweep", "rate");
  table.rows[0].emplace_back("outcome");
  table.ends_in_prose = true;
  for (const SweepStep& step : report.steps) {
    table.rows.emplace_back(Compared(FormatNumber(step.rate), step.figures))
        .push_back(step.misses.empty() ? "held" : absl::StrJoin(step.misses, "; "));
  }
  return table;
}

Table FailureTable(std::string title, std::string heading, const FailuresByReason& by_reason) {
  Table table{std::move(title), {{std::move(heading), "count", "first message"}}, true};
  for (const auto& [reason, failures] : by_reason) {
    table.rows.push_back({reason, FormatCount(failures.count), failures.first_message});
  }
  return table;
}

}  // namespace

std::string FormatCount(int64_t count) {
  std::string text = absl::StrCat(count);
  for (int64_t end = std::ssize(text) - 3; end > 0; end -= 3) text.insert(end, ",");
  return text;
}

std::string FormatNumber(double number) {
  return number >= 100 ? FormatCount(std::llround(number)) : absl::StrFormat("%.3g", number);
}

std::string FormatTime(double milliseconds) {
  if (milliseconds == 0) return "0";
  if (milliseconds < 0.9995) return FormatNumber(milliseconds * 1000) + " µs";
  if (milliseconds < 999.5) return FormatNumber(milliseconds) + " ms";
  return FormatNumber(milliseconds / 1000) + " s";
}

std::string Headline(const Report& report) {
  const std::string mix = DescribeMix(report.settings.mix);
  return HasOperands(report.settings) ? absl::StrCat(mix, " on ", Describe(report.x)) : mix;
}

std::vector<std::string> Faults(const Report& report) {
  std::vector<std::string> faults = report.misses;
  if (const auto& [count, first] = report.wrong; count > 0) {
    faults.insert(faults.begin(), absl::StrCat(Several(count, "wrong result"), ": ", first));
  }
  for (const Report& other : report.beside) {
    for (const std::string& fault : Faults(other))
      faults.push_back("in the group beside it, " + fault);
  }
  return faults;
}

std::string Outcome(const Report& report) {
  if (!report.passed()) return "Failed: " + absl::StrJoin(Faults(report), "; ");
  const Settings& settings = report.settings;
  const int64_t errors = report.result.total.errors;
  std::vector<std::string> kept;
  if (settings.max_p99) {
    kept.push_back("p99 is within " + FormatTime(1000 * Seconds(*settings.max_p99)));
    if (report.highest_rate) {
      absl::StrAppend(&kept[0], " up to ", FormatNumber(*report.highest_rate),
                      " requests a second");
    }
  }
  if (settings.max_errors) {
    kept.push_back(errors == 0 ? "no request failed" : "the errors are within their limit");
  }
  if (settings.verify) kept.emplace_back("every reply matched the reference");
  if (kept.empty()) return "";
  if (errors > 0 && !settings.max_errors) {
    kept.push_back(
        absl::StrCat("but ", Several(errors, "request"), " failed, which --max-errors can limit"));
  }
  return "Passed: " + absl::StrJoin(kept, "; ");
}

std::vector<Row> Setup(const Report& report) {
  const Settings& settings = report.settings;
  const std::string x = report.x_text.empty() ? "random" : Quoted(report.x_text);
  const std::string mask = report.mask_text.empty()
                               ? std::string(NameOf(settings.pattern.value_or(Pattern::kRandom)))
                               : Quoted(report.mask_text);
  std::vector<Row> rows = {
      {"Operands", absl::StrCat("x: ", x, ", ", FormatBytes(report.x.byte_size()), "; mask: ", mask,
                                ", ", FormatNumber(100 * report.density), "% true; ",
                                settings.resident ? "resident" : "sent with each request")},
      {"Load", DescribeLoad(report)},
      {"Calls",
       absl::StrCat(Several(settings.connections, "connection"), " to each server",
                    report.tls ? ", TLS" : "", settings.route ? ", " : "",
                    settings.route ? NameOf(*settings.route) : "", ", timeout ",
                    FormatTime(1000 * Seconds(settings.timeout)),
                    settings.retries > 0 ? absl::StrCat(", --retries ", settings.retries) : "")}};
  if (!HasOperands(settings)) rows.erase(rows.begin());
  for (size_t i = 0; i < report.servers.size(); ++i) {
    rows.push_back({"Server", DescribeServer(settings.servers[i], report.servers[i])});
  }
  return rows;
}

std::vector<Row> Totals(const Report& report) {
  const Measurement& result = report.result;
  const Figures& total = result.total;
  std::string requests = absl::StrCat(
      FormatCount(total.requests), " in ", FormatTime(1000 * result.seconds),
      report.interrupted ? " (interrupted)" : "", "; ", Several(total.errors, "error"));
  if (total.retries > 0) absl::StrAppend(&requests, "; ", Several(total.retries, "retried call"));
  for (const auto& [device, count] : result.by_device) {
    absl::StrAppend(&requests, "; ", FormatCount(count), " on ", device);
  }
  return {
      {"Requests", requests},
      {"Throughput", absl::StrCat(FormatNumber(total.requests_per_second), " requests/s; ",
                                  RoundedBytes(total.sent_bytes_per_second), "/s sent; ",
                                  RoundedBytes(total.received_bytes_per_second), "/s received")},
      {"Tester",
       absl::StrFormat("used %.2f of %s", result.strain.cpu_cores, Several(report.cores, "core"))}};
}

std::vector<Table> Tables(const Report& report) {
  const Measurement& result = report.result;
  const Settings& settings = report.settings;
  Table operations = Comparison("By operation", "operation");
  for (size_t i = 0; settings.mix.size() > 1 && i < settings.mix.size(); ++i) {
    operations.rows.push_back(Compared(settings.mix[i].name(), result.by_operation[i]));
  }
  Table servers = Comparison("By server", "server");
  for (size_t i = 0; settings.servers.size() > 1 && i < settings.servers.size(); ++i) {
    servers.rows.push_back(Compared(settings.servers[i], result.by_server[i]));
  }
  std::vector<Table> tables = {Distributions(result.total),
                               std::move(operations),
                               std::move(servers),
                               FailureTable("Errors", "error", result.errors),
                               FailureTable("Retries", "retried after", result.retries),
                               SweepTable(report)};
  std::erase_if(tables, [](const Table& table) { return table.rows.size() == 1; });
  return tables;
}

}  // namespace tensift::loadtest
