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

absl::StatusOr<loadtest::Group> ReadGroup(const Arguments& arguments) {
  const loadtest::Settings& settings = arguments.load;
  loadtest::Group group{.settings = settings, .client = arguments.client};
  ASSIGN_OR_RETURN(group.phase, loadtest::PlanPhase(settings));
  if (!HasOperands(settings) && (!arguments.operands.empty() || settings.shape ||
                                 settings.density || settings.pattern || settings.resident)) {
    return UsageError(
        "an expression names its own operands, so X, MASK, --shape, --density, "
        "--pattern and --resident do not apply");
  }
  ASSIGN_OR_RETURN(Client client, CreateClient(arguments.client));
  Session s(arguments, std::move(client));
  loadtest::GivenData given{.dtype = arguments.dtype};
  if (s.Has("X")) {
    ASSIGN_OR_RETURN(given.x, Fetch(s, s.Data("X")));
  }
  if (s.Has("MASK")) {
    ASSIGN_OR_RETURN(given.mask, Fetch(s, s.Mask()));
  }
  ASSIGN_OR_RETURN(group.data, loadtest::MakeData(settings, given));
  Operands files(arguments.dtype);
  for (const loadtest::Share& share : settings.mix) {
    if (share.op) continue;
    absl::StatusOr<Program> program =
        files.CompileText({.text = ProgramText{.source = share.text, .writes = true}});
    RETURN_IF_ERROR(Within("--op", program.status()));
    group.data.programs.emplace(share.text, *std::move(program));
  }
  return group;
}

absl::Status CheckBeside(const Arguments& first, const Arguments& second) {
  for (const loadtest::Settings* settings : {&first.load, &second.load}) {
    if (settings->sweep || settings->requests) {
      return UsageError("two groups run for one --duration, with no --sweep or --requests");
    }
  }
  if (second.output || second.load.format || second.load.duration != first.load.duration ||
      second.load.warmup != first.load.warmup) {
    return UsageError(
        "--duration, --warmup, --format and -o are for both groups; put them before --beside");
  }
  return absl::OkStatus();
}

void ShowProgress(std::string_view activity, double done, const loadtest::Figures& so_far) {
  constexpr int kBarCells = 16;
  absl::FPrintF(stderr, "\r%-12s [%-*s] %s/s  p99 %s  %s errors\x1b[K", activity, kBarCells,
                std::string(std::min(done, 1.0) * kBarCells, '#'),
                loadtest::FormatNumber(so_far.requests_per_second),
                loadtest::FormatTime(so_far.latency.p99), loadtest::FormatCount(so_far.errors));
}

absl::StatusOr<Report> Measure(const Arguments& first) {
  std::vector<const Arguments*> given = {&first};
  std::vector<loadtest::Group> groups(1);
  ASSIGN_OR_RETURN(groups[0], ReadGroup(first));
  for (const Arguments& second : first.beside) {
    RETURN_IF_ERROR(CheckBeside(first, second));
    absl::StatusOr<loadtest::Group> group = ReadGroup(second);
    RETURN_IF_ERROR(Within("after --beside", group.status()));
    groups.push_back(*std::move(group));
    given.push_back(&second);
  }
  const bool live = isatty(STDERR_FILENO);
  const absl::Cleanup wipe = [&] { std::fputs(live ? "\r\x1b[K" : "", stderr); };
  ASSIGN_OR_RETURN(std::vector<Report> reports,
                   loadtest::RunTest(groups, live ? ShowProgress : loadtest::Display()));
  for (size_t i = 0; i < reports.size(); ++i) {
    auto operands = given[i]->operands;
    reports[i].x_text = operands["X"];
    reports[i].mask_text = operands["MASK"];
  }
  reports[0].beside.assign(reports.begin() + 1, reports.end());
  return reports[0];
}

absl::Status RunLoadtest(Session& s) {
  const std::optional<std::filesystem::path>& path = s.arguments().output;
  const std::optional<Format> asked = s.arguments().load.format;
  std::optional<Format> filed;
  if (path) {
    ASSIGN_OR_RETURN(filed, FormatOfFile(*path, asked));
    RETURN_IF_ERROR(WriteReport(*path, std::nullopt));
  }
  ASSIGN_OR_RETURN(const Report report, Measure(s.arguments()));

  // The file comes first, since a closed pipe would end the process.
  absl::Status written = path ? WriteReport(*path, Render(report, *filed)) : absl::OkStatus();
  const Format printed = asked && asked != filed ? *asked : Format::kText;
  absl::PrintF("%s", Render(report, printed));
  if (printed == Format::kCsv) {  // The other formats have a place for them.
    for (const Report* group : report.groups()) {
      for (const std::string& warning : group->warnings) {
        absl::FPrintF(stderr, "tensift: warning: %s\n", warning);
      }
    }
  }
  std::fflush(stdout);
  if (!written.ok() || report.passed()) return written;
  const std::string outcome = loadtest::Outcome(report);
  const std::string_view why = absl::StripPrefix(outcome, "Failed: ");
  const auto is_wrong = [](const Report* group) { return group->wrong.count > 0; };
  return std::ranges::any_of(report.groups(), is_wrong) ? WrongResults(why) : ThresholdMissed(why);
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
       "loadtest --rate 100 --arrivals poisson --duration 1s --max-errors 0 -o report.html",
       "loadtest --op '@high += 1' --rate 100 --duration 1s --beside --op 'sum(@high)' "
       "--concurrency 8"},
      RunLoadtest,
      InheritFromGroup};
}

}  // namespace tensift::cli
