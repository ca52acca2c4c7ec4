#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/loadtest/report/report.h"

namespace tensift::loadtest {
namespace {

using Cells = std::vector<std::pair<std::string, std::string>>;  // A heading and a value each.

// A spreadsheet would run a cell that starts as a formula does, quoted or not.
std::string TextCell(std::string_view text) {
  if (text.empty()) return "";
  const bool formula = std::string_view("=+-@\t\r\n ").find(text[0]) != std::string_view::npos;
  return absl::StrCat("\"", formula ? "'" : "", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

std::string NumberCell(double number) { return absl::StrFormat("%.12g", number); }

// One line: the figures of the part of the test that `scope` and `name` pick out.
Cells Line(const Report& report, std::string_view scope, std::string_view name,
           std::string_view outcome, std::optional<double> rate, const Figures& figures) {
  const bool has_x = HasOperands(report.settings);
  Cells cells = {{"scope", std::string(scope)},
                 {"name", TextCell(name)},
                 {"outcome", std::string(outcome)},
                 {"interrupted", report.interrupted ? "true" : "false"},
                 {"x", TextCell(report.x_text)},
                 {"mask", TextCell(report.mask_text)},
                 {"dtype", has_x ? std::string(Name(report.x.dtype)) : ""},
                 {"shape", has_x ? absl::StrJoin(report.x.shape, "x") : ""},
                 {"density", has_x ? NumberCell(report.density) : ""},
                 {"resident", report.settings.resident ? "true" : "false"},
                 {"concurrency", absl::StrCat(report.result.phase.callers)},
                 {"rate", rate ? NumberCell(*rate) : ""},
                 {"requests", absl::StrCat(figures.requests)},
                 {"successes", absl::StrCat(figures.requests - figures.errors)},
                 {"errors", absl::StrCat(figures.errors)},
                 {"retries", absl::StrCat(figures.retries)},
                 {"requests_per_second", NumberCell(figures.requests_per_second)},
                 {"sent_bytes_per_second", NumberCell(figures.sent_bytes_per_second)},
                 {"received_bytes_per_second", NumberCell(figures.received_bytes_per_second)}};
  const auto add = [&](std::string_view heading, const Distribution& distribution) {
    for (const Statistic& statistic : kStatistics) {
      cells.emplace_back(absl::StrCat(heading, "_", statistic.key()),
                         distribution.count == 0 ? "" : NumberCell(distribution.*statistic.member));
    }
  };
  add("latency_ms", figures.latency);
  add("server_queue_ms", figures.queue);
  add("server_compute_ms", figures.compute);
  add("server_peak_bytes", figures.peak_bytes);
  return cells;
}

std::vector<Cells> Lines(const Report& report) {
  const Measurement& result = report.result;
  const std::optional<double> rate = result.phase.rate;
  std::vector<Cells> lines = {
      Line(report, "total", "", report.passed() ? "passed" : "failed", rate, result.total)};
  for (size_t i = 0; const Share& share : report.settings.mix) {
    lines.push_back(Line(report, "operation", share.name(), "", rate, result.by_operation[i++]));
  }
  for (size_t i = 0; const std::string& address : report.settings.servers) {
    lines.push_back(Line(report, "server", address, "", rate, result.by_server[i++]));
  }
  for (const SweepStep& step : report.steps) {
    lines.push_back(
        Line(report, "step", "", step.misses.empty() ? "held" : "missed", step.rate, step.figures));
  }
  for (const Report& other : report.beside) {
    for (Cells& line : Lines(other)) {
      line[0].second.insert(0, "beside_");
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

}  // namespace

std::string AsCsv(const Report& report) {
  const std::vector<Cells> lines = Lines(report);
  std::string text;
  const auto write = [&](const Cells& cells, std::string Cells::value_type::* part) {
    for (const auto& cell : cells) {
      absl::StrAppend(&text, cell.*part, &cell == &cells.back() ? "\n" : ",");
    }
  };
  write(lines[0], &Cells::value_type::first);
  for (const Cells& line : lines) write(line, &Cells::value_type::second);
  return text;
}

}  // namespace tensift::loadtest
