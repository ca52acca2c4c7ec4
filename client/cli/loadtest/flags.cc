#include "client/cli/loadtest/flags.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/options.h"

namespace tensift::cli {
namespace {

using loadtest::Settings;

absl::StatusOr<double> NumberIn(std::string_view text, double least, double most) {
  double number = 0;
  if (absl::SimpleAtod(text, &number) && number >= least && number <= most) return number;
  return UsageError("expected a number from ", least, " to ", static_cast<int64_t>(most), ", not ",
                    Quoted(text));
}

template <int64_t kLeast, int64_t kMost>
absl::StatusOr<int64_t> CountIn(std::string_view text) {
  int64_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= kLeast && count <= kMost) return count;
  return UsageError("expected a whole number from ", kLeast, " to ", kMost, ", not ", Quoted(text));
}

absl::StatusOr<double> Density(std::string_view text) { return NumberIn(text, 0, 1); }

absl::StatusOr<double> Rate(std::string_view text) {
  return NumberIn(absl::StripSuffix(text, "/s"), loadtest::kMinRate, loadtest::kMaxRate);
}

absl::StatusOr<loadtest::Nanos> TimeOrZero(std::string_view text) {
  ASSIGN_OR_RETURN(const absl::Duration time, ParseTime(text));
  if (time <= absl::FromChrono(loadtest::kMaxDuration)) return absl::ToChronoNanoseconds(time);
  return UsageError(Quoted(text), " is more than ", loadtest::kMaxDuration.count(), "h");
}

absl::StatusOr<loadtest::Nanos> Time(std::string_view text) {
  ASSIGN_OR_RETURN(const loadtest::Nanos time, TimeOrZero(text));
  if (time.count() == 0) return UsageError("expected a time above zero, not ", Quoted(text));
  return time;
}

template <class Enum>
absl::StatusOr<Enum> Choice(std::string_view text) {
  const auto& names = loadtest::NamesOf(Enum{});
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  return UsageError("choose from ", absl::StrJoin(names, ", "), "; not ", Quoted(text));
}

absl::StatusOr<std::optional<Route>> Rpc(std::string_view text) {
  if (text == "auto") return std::nullopt;
  if (const absl::StatusOr<Route> route = Choice<Route>(text); route.ok()) return *route;
  return UsageError("choose from auto, ", absl::StrJoin(loadtest::kRouteNames, ", "), "; not ",
                    Quoted(text));
}

absl::StatusOr<bool> Present(std::string_view) { return true; }

// A delimiter for StrSplit: a comma that is in no brackets or quotes.
struct OuterComma {
  std::string_view Find(std::string_view text, size_t at) const {
    for (int depth = 0; at < text.size(); ++at) {
      if (text[at] == ',' && depth == 0) return text.substr(at, 1);
      depth += absl::StrContains("([", text[at]) - absl::StrContains(")]", text[at]);
      if (absl::StrContains("'\"", text[at]))
        at = std::min(text.find(text[at], at + 1), text.size());
    }
    return text.substr(text.size());
  }
};

// Whether it ends as `select=9` does, and not as `@t = 9` or `@t+=9`.
bool SeemsWeighted(std::string_view text) {
  const size_t sign = text.rfind('=');
  return sign != text.npos && sign > 0 && !absl::StrContains(" =!<>+-*/%&|^", text[sign - 1]) &&
         NumberIn(text.substr(sign + 1), 0.001, 1e6).ok();
}

absl::StatusOr<std::vector<loadtest::Share>> Mix(std::string_view text) {
  std::vector<loadtest::Share> mix;
  for (const std::string_view item : absl::StrSplit(text, OuterComma())) {
    if (item.find_first_of("@([") != std::string_view::npos) {
      if (SeemsWeighted(item)) {
        return UsageError(Quoted(item), " could be a weight or a write. An expression takes no ",
                          "weight, and a write needs spaces around its =");
      }
      mix.push_back({.op = std::nullopt, .text = std::string(absl::StripAsciiWhitespace(item))});
      continue;
    }
    const size_t sign = item.find('=');
    const std::string_view name = absl::StripAsciiWhitespace(item.substr(0, sign));
    loadtest::Share share;
    ASSIGN_OR_RETURN(share.op, Choice<loadtest::Op>(name));
    if (std::ranges::count(mix, share.op, &loadtest::Share::op) > 0) {
      return UsageError(name, " is listed twice; give it a weight, as in ", name, "=2");
    }
    if (sign != std::string_view::npos) {
      ASSIGN_OR_RETURN(share.weight, NumberIn(item.substr(sign + 1), 0.001, 1e6));
    }
    mix.push_back(share);
  }
  return mix;
}

absl::StatusOr<loadtest::ErrorLimit> MostErrors(std::string_view text) {
  const bool percent = absl::ConsumeSuffix(&text, "%");
  if (percent) {
    ASSIGN_OR_RETURN(const double amount, NumberIn(text, 0, 100));
    return loadtest::ErrorLimit{amount, true};
  }
  const absl::StatusOr<int64_t> count = CountIn<0, loadtest::kMaxRequests>(text);
  if (count.ok()) return loadtest::ErrorLimit{static_cast<double>(*count)};
  return UsageError("expected a count, or a share such as 0.1%, not ", Quoted(text));
}

absl::Status SetServers(std::string_view text, Arguments& arguments) {
  arguments.load.servers = absl::StrSplit(text, ',');
  for (std::string& address : arguments.load.servers) absl::StripAsciiWhitespace(&address);
  arguments.client.address = arguments.load.servers.front();
  return absl::OkStatus();
}

// An Option::set that keeps what `kParse` makes of the text.
template <auto kMember, auto kParse>
absl::Status Parsed(std::string_view text, Arguments& arguments) {
  ASSIGN_OR_RETURN(arguments.load.*kMember, kParse(text));
  return absl::OkStatus();
}

// The Option::set of another option.
template <const Option& kOther>
absl::Status Like(std::string_view text, Arguments& arguments) {
  return kOther.set(text, arguments);
}

constexpr auto kLoadtestOptions = std::to_array<Option>({
    {"--op", "OP[=WEIGHT],...",
     "A command's name, an expression, a write, or a mix; by default select",
     Parsed<&Settings::mix, Mix>, "", Option::Again::kJoins},
    {"--shape", "SHAPE", "The shape of a random X; by default 1024",
     Parsed<&Settings::shape, ParseIntegers>},
    {"--dtype", "DTYPE", "The dtype of a random or literal X; by default float32", Like<kDType>},
    {"--density", "SHARE", "How much of a random mask is true; by default 0.5",
     Parsed<&Settings::density, Density>},
    {"--pattern", "PATTERN", "How its true elements lie: random, runs or rows",
     Parsed<&Settings::pattern, Choice<loadtest::Pattern>>},
    {"--seed", "N", "For random operands and arrivals; by default 0",
     Parsed<&Settings::seed, CountIn<0, INT64_MAX>>},
    {"--resident", "", "Keep the operands on the server, rather than send them each time",
     Parsed<&Settings::resident, Present>},

    {"--concurrency", "N", "Callers that each wait for a reply; with a rate, the most in flight",
     Parsed<&Settings::concurrency, CountIn<1, loadtest::kMaxCallers>>},
    {"--rate", "N", "Start so many requests a second, whether or not replies come",
     Parsed<&Settings::rate, Rate>},
    {"--arrivals", "KIND", "The gaps between them: constant or poisson",
     Parsed<&Settings::arrivals, Choice<loadtest::Arrivals>>},
    {"--sweep", "", "Find the highest rate that keeps within --max-p99",
     Parsed<&Settings::sweep, Present>},
    {"--warmup", "TIME", "Load the server for this long before measuring; by default 1s",
     Parsed<&Settings::warmup, TimeOrZero>},
    {"--duration", "TIME", "Measure for this long; by default 10s, or 5s a step in a sweep",
     Parsed<&Settings::duration, Time>},
    {"--requests", "N", "Measure so many requests",
     Parsed<&Settings::requests, CountIn<1, loadtest::kMaxRequests>>},

    {kBeside, "", "Run a second group of callers meanwhile, which the words after this describe",
     [](std::string_view, Arguments&) { return UsageError("there can be only two groups"); }},

    {"--verify", "", "Check each reply against the tester's own result",
     Parsed<&Settings::verify, Present>},
    {"--max-p99", "TIME", "Fail if the 99th percentile of latency is longer",
     Parsed<&Settings::max_p99, Time>},
    {"--max-errors", "N|N%", "Fail if more requests do", Parsed<&Settings::max_errors, MostErrors>},
    {"--format", "FORMAT", "text, json, csv or html",
     Parsed<&Settings::format, Choice<loadtest::Format>>},
    {"-o,--output", "FILE", "Write the report to a .txt, .json, .csv or .html file too",
     Like<kOutput>},

    {"--server", "ADDRESS,...", "One or more of HOST:PORT or unix:PATH; by default 127.0.0.1:50051",
     SetServers, "TENSIFT_SERVER", Option::Again::kJoins},
    {"--connections", "N", "To each server; by default 1",
     Parsed<&Settings::connections, CountIn<1, loadtest::kMaxConnections>>},
    {"--rpc", "RPC", "auto, or unary, stream or bidi for Execute, ExecuteStream or ExecuteBidi",
     Parsed<&Settings::route, Rpc>},
    {"--timeout", "TIME", "Give up on a request after this long; by default 30s",
     Parsed<&Settings::timeout, Time>},
    {"--retries", "N", "How often to repeat a request that is safe to repeat; by default 0",
     Parsed<&Settings::retries, CountIn<0, 1000>>},
});

}  // namespace

std::vector<const Option*> LoadtestOptions() {
  std::vector<const Option*> options;
  options.reserve(kLoadtestOptions.size());
  for (const Option& option : kLoadtestOptions) options.push_back(&option);
  return options;
}

Arguments InheritFromGroup(const Arguments& first) {
  Arguments second{.client = first.client};
  second.load.servers = first.load.servers;
  second.load.timeout = first.load.timeout;
  second.load.retries = first.load.retries;
  second.load.warmup = first.load.warmup;
  second.load.duration = first.load.duration;
  return second;
}

}  // namespace tensift::cli
