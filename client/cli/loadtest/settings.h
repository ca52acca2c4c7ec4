// What the command line says about a load test. plan.h checks it and fills in the rest.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/cpp/options.h"
#include "core/tensor/shape.h"

namespace tensift::loadtest {

using Clock = std::chrono::steady_clock;
using Nanos = std::chrono::nanoseconds;

constexpr double Seconds(Nanos time) { return std::chrono::duration<double>(time).count(); }

// clang-format off
enum class Op {
  kSelect, kSelectGrad, kAssign, kFill, kScatter, kWhere, kNonzero, kCountNonzero, kGet, kSet,
  kReshapeLike, kReshape, kCast, kFull, kCompare, kLogical, kIsNan, kIsFinite, kArithmetic,
};
inline constexpr auto kOpNames = std::to_array<std::string_view>({
  "select", "select-grad", "assign", "fill", "scatter", "where", "nonzero", "count-nonzero", "get",
  "set", "reshape-like", "reshape", "cast", "full", "compare", "logical", "isnan", "isfinite",
  "arithmetic",
});
// clang-format on
enum class Pattern { kRandom, kRuns, kRows };
inline constexpr auto kPatternNames = std::to_array<std::string_view>({"random", "runs", "rows"});
enum class Arrivals { kConstant, kPoisson };
inline constexpr auto kArrivalNames = std::to_array<std::string_view>({"constant", "poisson"});
enum class Format { kText, kJson, kCsv, kHtml };
inline constexpr auto kFormatNames =
    std::to_array<std::string_view>({"text", "json", "csv", "html"});
inline constexpr auto kRouteNames = std::to_array<std::string_view>({"unary", "stream", "bidi"});

// An enum's names, in its order.
constexpr const auto& NamesOf(Op) { return kOpNames; }
constexpr const auto& NamesOf(Pattern) { return kPatternNames; }
constexpr const auto& NamesOf(Arrivals) { return kArrivalNames; }
constexpr const auto& NamesOf(Format) { return kFormatNames; }
constexpr const auto& NamesOf(Route) { return kRouteNames; }

template <class Enum>
constexpr std::string_view NameOf(Enum value) {
  return NamesOf(value)[static_cast<size_t>(value)];
}

inline constexpr double kMinRate = 0.001;  // Requests a second.
inline constexpr double kMaxRate = 1e6;
inline constexpr int64_t kMaxCallers = 4096;  // Each is a thread.
inline constexpr int64_t kMaxConnections = 1024;
inline constexpr int64_t kMaxRequests = 1'000'000'000'000;
inline constexpr std::chrono::hours kMaxDuration{7 * 24};

// One operation of a mix: one of the tester's own, or an expression or a write of the user's.
struct Share {
  std::string_view name() const { return op ? NameOf(*op) : text; }

  std::optional<Op> op = Op::kSelect;
  double weight = 1;
  std::string text;
};

struct ErrorLimit {
  double amount = 0;
  bool percent = false;  // Of the requests. Otherwise `amount` is a count.
};

struct Settings {
  std::vector<std::string> servers = {std::string(kDefaultAddress)};
  int64_t connections = 1;  // To each server.
  int64_t retries = 0;
  Nanos timeout = std::chrono::seconds(30);
  std::optional<Route> route;

  std::vector<Share> mix = {{}};
  std::optional<Shape> shape;
  std::optional<double> density;
  std::optional<Pattern> pattern;
  int64_t seed = 0;
  bool resident = false;

  std::optional<int64_t> concurrency;
  std::optional<double> rate;
  std::optional<Arrivals> arrivals;
  bool sweep = false;
  Nanos warmup = std::chrono::seconds(1);
  std::optional<Nanos> duration;
  std::optional<int64_t> requests;

  bool verify = false;
  std::optional<Nanos> max_p99;
  std::optional<ErrorLimit> max_errors;
  std::optional<Format> format;
};

// Whether any operation is the tester's own, and so needs X and a mask.
inline bool HasOperands(const Settings& settings) {
  return std::ranges::any_of(settings.mix, [](const Share& share) { return share.op.has_value(); });
}

// --duration or its default, which a test with --requests lacks.
inline std::optional<Nanos> DurationOf(const Settings& settings) {
  if (settings.duration || settings.requests) return settings.duration;
  return std::chrono::seconds(settings.sweep ? 5 : 10);
}

}  // namespace tensift::loadtest
