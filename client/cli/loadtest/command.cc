// `tensift loadtest`, from its arguments to its exit code. docs/loadtest.md is its manual.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/cli/commands.h"
#include "client/cli/exit_code.h"
#include "client/cli/loadtest/flags.h"
#include "client/cli/loadtest/report/tables.h"
#include "client/cli/loadtest/run.h"
#include "client/cli/session.h"
#include "core/files/io.h"
#include "core/files/tensor_file.h"

namespace tensift::cli {
namespace {

using loadtest::Format;
using loadtest::Report;

// The extension decides, and --format only where that says nothing.
absl::StatusOr<Format> FormatOfFile(const std::filesystem::path& path,
                                    std::optional<Format> asked) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".txt") return Format::kText;
  for (const Format format : {Format::kJson, Format::kCsv, Format::kHtml}) {
    if (extension == absl::StrCat(".", loadtest::NameOf(format))) return format;
  }
  if (HasTensorExtension(path))
    return UsageError(FormatPath(path), " is a name for a tensor, not a report");
  if (asked) return *asked;
  return UsageError(FormatPath(path),
                    " must end in .txt, .json, .csv or .html, or come with --format");
}

std::string Render(const Report& report, Format format) {
  constexpr std::array kWriters = {loadtest::AsText, loadtest::AsJson, loadtest::AsCsv,
                                   loadtest::AsHtml};
  return kWriters[static_cast<size_t>(format)](report);
}

// Without text, only checks that the file could be written.
absl::Status WriteReport(const std::filesystem::path& path,
                         const std::optional<std::string>& text) {
  const absl::Status written = [&]() -> absl::Status {
    // A symbolic link stays one, as it does for a tensor.
    std::error_code missing;
    const std::filesystem::path resolved = std::filesystem::canonical(path, missing);
    ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(missing ? path : resolved));
    if (!text) return absl::OkStatus();
    RETURN_IF_ERROR(file.Write(*text));
    return file.Commit();
  }();
  return written.ok() ? written : BadFile(FormatPath(path), ": ", written.message());
}

// An operand that is no file or literal is computed once, by the first server.
absl::StatusOr<Tensor> Fetch(const Session& s, const Expr& operand) {
  if (const auto* tensor = operand.get_if<Tensor>()) return *tensor;
  return s.client().Evaluate(operand);
}

absl::StatusOr<loadtest::Data> ReadData(Session& s) {
  loadtest::GivenData given{.dtype = s.arguments().dtype};
  if (s.Has("X")) {
    ASSIGN_OR_RETURN(given.x, Fetch(s, s.Data("X")));
  }
  if (s.Has("MASK")) {
    ASSIGN_OR_RETURN(given.mask, Fetch(s, s.Mask()));
  }
  return loadtest::MakeData(s.arguments().load, given);
}

void ShowProgress(std::string_view activity, double done, const loadtest::Figures& so_far) {
  constexpr int kBarCells = 16;
  absl::FPrintF(stderr, "\r%-12s [%-*s] %s/s  p99 %s  %s errors\x1b[K", activity, kBarCells,
                std::string(std::min(done, 1.0) * kBarCells, '#'),
                loadtest::FormatNumber(so_far.requests_per_second),
                loadtest::FormatTime(so_far.latency.p99), loadtest::FormatCount(so_far.errors));
}

absl::StatusOr<Report> Measure(Session& s) {
  const Arguments& arguments = s.arguments();
  ASSIGN_OR_RETURN(const loadtest::Phase phase, loadtest::PlanPhase(arguments.load));
  ASSIGN_OR_RETURN(const loadtest::Data data, ReadData(s));
  const bool live = isatty(STDERR_FILENO);
  const absl::Cleanup wipe = [&] { std::fputs(live ? "\r\x1b[K" : "", stderr); };
  ASSIGN_OR_RETURN(Report report, loadtest::RunTest(arguments.load, phase, data, arguments.client,
                                                    live ? ShowProgress : loadtest::Display()));
  if (s.Has("X")) report.x_text = s.Text("X");
  if (s.Has("MASK")) report.mask_text = s.Text("MASK");
  return report;
}

absl::Status RunLoadtest(Session& s) {
  const std::optional<std::filesystem::path>& path = s.arguments().output;
  const std::optional<Format> asked = s.arguments().load.format;
  std::optional<Format> filed;
  if (path) {
    ASSIGN_OR_RETURN(filed, FormatOfFile(*path, asked));
    RETURN_IF_ERROR(WriteReport(*path, std::nullopt));
  }
  ASSIGN_OR_RETURN(const Report report, Measure(s));

  // The file comes first, since a closed pipe would end the process.
  absl::Status written = path ? WriteReport(*path, Render(report, *filed)) : absl::OkStatus();
  const Format printed = asked && asked != filed ? *asked : Format::kText;
  absl::PrintF("%s", Render(report, printed));
  if (printed == Format::kCsv) {  // The other formats have a place for them.
    for (const std::string& warning : report.warnings) {
      absl::FPrintF(stderr, "tensift: warning: %s\n", warning);
    }
  }
  std::fflush(stdout);
  if (!written.ok() || report.passed()) return written;
  const std::string outcome = loadtest::Outcome(report);
  const std::string_view why = absl::StripPrefix(outcome, "Failed: ");
  return report.wrong.count > 0 ? WrongResults(why) : ThresholdMissed(why);
}

}  // namespace

Command LoadtestCommand() {
  return {
      "loadtest",
      "Measure the latency and throughput of servers under load",
      {{"X", "A tensor to use instead of a random one", false},
       {"MASK", "A bool tensor with the shape of X, or of its first axes", false}},
      LoadtestOptions(),
      {"loadtest --op select --shape 256,256 --concurrency 4 --duration 1s",
       "loadtest x.npy mask.npy --op select=9,fill --resident --rate 500 --requests 100 --verify",
       "loadtest --rate 100 --arrivals poisson --duration 1s --max-errors 0 -o report.html"},
      RunLoadtest};
}

}  // namespace tensift::cli
