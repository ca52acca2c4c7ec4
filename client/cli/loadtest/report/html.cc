#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/loadtest/report/plot.h"
#include "client/cli/loadtest/report/report.h"
#include "client/cli/loadtest/report/tables.h"
#include "core/program/program.h"

namespace tensift::loadtest {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --faint: #626c7e;
  --rule: #e2e5eb; --blue: #1f6fd6; --amber: #c97800; --violet: #9a7fd1; --red: #cf2f3d;
  --green: #17834d }
@media (prefers-color-scheme: dark) { :root { --page: #12151b; --card: #1b2029; --ink: #e5e9f0;
  --faint: #98a2b3; --rule: #2d3440; --blue: #62a5ff; --amber: #f0ad42; --red: #ff707a;
  --green: #4cc98a } }
* { box-sizing: border-box; margin: 0 }
body { max-width: 1160px; margin: auto; padding: 36px 20px; display: grid; gap: 16px;
  grid-template-columns: minmax(0, 1fr); background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { font-size: 26px; line-height: 1.3 }
h2 { font-size: 15px; margin-right: auto }
header p, footer, small, th, dt { color: var(--faint) }
footer, small, th { font-size: 13px; font-weight: normal }
section, figure, .cards div, .note { background: var(--card); border: 1px solid var(--rule);
  border-radius: 8px; padding: 14px 18px; break-inside: avoid }
section { overflow-x: auto }
.note { border-left: 4px solid var(--c); padding-block: 10px; overflow-wrap: anywhere }
.cards, .plots { display: grid; gap: 16px }
.cards { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
.cards b { display: block; font-size: 26px; color: var(--c, inherit) }
.plots { grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)) }
figcaption { display: flex; flex-wrap: wrap; gap: 0 14px; align-items: baseline; font-size: 13px;
  margin-bottom: 8px }
figcaption span::before { content: ""; display: inline-block; width: 14px; margin: 0 6px 3px 0;
  border-top: 3px solid var(--c) }
svg { display: block; width: 100% }
svg text { font-size: 11.5px; fill: var(--faint) }
.grid { stroke: var(--rule) }
polyline { fill: none; stroke: var(--c); stroke-width: 1.8; stroke-linejoin: round }
circle { fill: var(--c); stroke: transparent; stroke-width: 8 }
.dense circle:not(:hover) { opacity: 0 }
.guide polyline { stroke-dasharray: 5 4; stroke-width: 1.2 }
.main { --c: var(--blue) } .tail, .warning { --c: var(--amber) } .worst { --c: var(--violet) }
.bad { --c: var(--red) } .good { --c: var(--green) } .guide { --c: var(--faint) }
table { width: 100%; border-collapse: collapse }
th, td { padding: 6px 0 6px 20px; text-align: right; white-space: nowrap; vertical-align: top }
td { border-top: 1px solid var(--rule) }
tr > :first-child { padding-left: 0; text-align: left }
.prose tr > :last-child { padding-left: 32px; text-align: left; white-space: normal; width: 40% }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 4px 24px; margin-top: 6px;
  font-size: 13.5px }
dd { overflow-wrap: anywhere }
</style>
)";

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Element(std::string_view tag, std::string_view html, std::string_view style = "") {
  return absl::StrCat("<", tag, style.empty() ? "" : absl::StrCat(" class=\"", style, "\""), ">",
                      html, "</", tag, ">");
}

std::string Notes(const Report& report) {
  std::string html;
  if (const std::string outcome = Outcome(report); !outcome.empty()) {
    html += Element("p", Escaped(outcome), report.passed() ? "note good" : "note bad");
  }
  if (report.interrupted) html += Element("p", "The test was interrupted.", "note warning");
  for (const std::string& warning : report.warnings) {
    html += Element("p", Escaped(warning), "note warning");
  }
  return html;
}

std::string Cards(const Report& report) {
  const Figures& total = report.result.total;
  const auto card = [](std::string_view label, const std::string& value, bool bad = false) {
    return Element("div", Element("small", label) + Element("b", value), bad ? "bad" : "");
  };
  const double bytes = total.sent_bytes_per_second + total.received_bytes_per_second;
  return Element("div",
                 absl::StrCat(card("Requests a second", FormatNumber(total.requests_per_second)),
                              card("Latency, p50", FormatTime(total.latency.p50)),
                              card("Latency, p99", FormatTime(total.latency.p99)),
                              card("Sent and received", FormatBytes(bytes) + "/s"),
                              card("Errors", FormatCount(total.errors), total.errors > 0)),
                 "cards");
}

std::string PerSecond(double rate) { return rate == 0 ? "0" : FormatNumber(rate) + "/s"; }

constexpr Axis kRateAxis = {PerSecond};
constexpr Axis kLatencyAxis = {FormatTime, true};
constexpr Axis kPlainAxis = {FormatNumber};

Series Level(std::string name, double from, double to, double y) {
  return {std::move(name), "guide", {{from, y}, {to, y}}};
}

std::string SweepPlots(const Report& report) {
  if (report.steps.empty()) return "";
  Series p50{"p50", "main"}, p99{"p99", "tail"}, answered{"succeeded", "main"};
  for (const auto& [rate, figures, errors, misses] : report.steps) {
    answered.points.push_back({rate, figures.requests_per_second});
    if (figures.latency.count == 0) continue;
    p50.points.push_back({rate, figures.latency.p50});
    p99.points.push_back({rate, figures.latency.p99});
  }
  const double most = report.steps.back().rate;
  const Series bound = Level("bound", 0, most, 1000 * Seconds(*report.settings.max_p99));
  const std::string x_name = "requests offered a second";
  return Draw({"Latency by rate", x_name, kPlainAxis, kLatencyAxis, {p50, p99, bound}}) +
         Draw({"Throughput by rate",
               x_name,
               kPlainAxis,
               kRateAxis,
               {answered, {"offered", "guide", {{0, 0}, {most, most}}}}});
}

// `which` follows each title, to say which step of a sweep is meant.
std::string TimelinePlots(const Measurement& result, const std::string& which) {
  Series p50{"p50", "main"}, p99{"p99", "tail"}, max{"max", "worst"};
  Series answered{"succeeded", "main"}, failed{"failed", "bad"};
  for (const Interval& interval : result.timeline) {
    const double time = interval.end_seconds;
    answered.points.push_back({time, interval.requests_per_second});
    failed.points.push_back({time, interval.errors_per_second});
    if (interval.latency.count == 0) continue;
    p50.points.push_back({time, interval.latency.p50});
    p99.points.push_back({time, interval.latency.p99});
    max.points.push_back({time, interval.latency.max});
  }
  Plot throughput{"Throughput over time" + which, "seconds", kPlainAxis, kRateAxis, {answered}};
  if (result.total.errors > 0) throughput.series.push_back(failed);
  if (result.phase.rate) {
    throughput.series.push_back(Level("offered", 0, result.offered_seconds, *result.phase.rate));
  }
  return Draw({"Latency over time" + which, "seconds", kPlainAxis, kLatencyAxis, {max, p99, p50}}) +
         Draw(throughput);
}

// The x of a point is N for the latency that one request in N exceeds, which stretches the tail.
std::string PercentilePlot(const Measurement& result, const std::string& which) {
  Series latency{"latency", "main"};
  for (const auto& [percent, milliseconds] : result.quantiles) {
    latency.points.push_back({100 / (100 - percent), milliseconds});
  }
  const auto percentile = [](double one_in) {
    const int digits = 2 + std::log10(one_in);
    return absl::StrFormat("%.*g%%", digits, 100 - 100 / one_in);
  };
  return Draw(
      {"Latency by percentile" + which, "percentile", {percentile, true}, kLatencyAxis, {latency}});
}

std::string FactsHtml(const Report& report) {
  std::string html;
  for (const auto& rows : {Setup(report), Totals(report)}) {
    for (const cli::Row& row : rows) {
      absl::StrAppend(&html, Element("dt", row[0]), Element("dd", Escaped(row[1])));
    }
  }
  return Element("section", Element("h2", "The test") + Element("dl", html));
}

std::string TableHtml(const Table& table) {
  std::string rows;
  for (const cli::Row& row : table.rows) {
    std::string cells;
    for (const std::string& cell : row) cells += Element(rows.empty() ? "th" : "td", Escaped(cell));
    rows += Element("tr", cells);
  }
  return Element("section", Element("h2", table.title) +
                                Element("table", rows, table.ends_in_prose ? "prose" : ""));
}

// `label` stands over its headline.
std::string GroupHtml(const Report& report, const std::string& label) {
  const std::string which =
      report.steps.empty() ? "" : absl::StrCat(", at ", PerSecond(*report.result.phase.rate));
  const std::string plots = absl::StrCat(SweepPlots(report), TimelinePlots(report.result, which),
                                         PercentilePlot(report.result, which));
  std::string html = absl::StrCat(
      "\n", Element("header", Element("p", label) + Element("h1", Escaped(Headline(report)))), "\n",
      Cards(report), "\n", Notes(report), "\n", Element("div", plots + FactsHtml(report), "plots"));
  for (const Table& table : Tables(report)) absl::StrAppend(&html, "\n", TableHtml(table));
  return html;
}

}  // namespace

std::string AsHtml(const Report& report) {
  const std::string date = absl::FormatTime("%F %R UTC", report.started, absl::UTCTimeZone());
  std::string html =
      absl::StrCat(kHead, Element("title", "tensift load test: " + Escaped(Headline(report))),
                   GroupHtml(report, "tensift load test, " + date));
  for (const Report& other : report.beside) html += GroupHtml(other, "Beside it, at the same time");
  const std::string footer = absl::StrCat(
      "Latency runs from when a request was due. It counts timeouts, but no other failure. "
      "Throughput counts the requests that succeeded, and the bytes of their tensors. Measured by "
      "tensift ",
      Version(), ".");
  return absl::StrCat(html, "\n", Element("footer", footer), "\n</html>\n");
}

}  // namespace tensift::loadtest
