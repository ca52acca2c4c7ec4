#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"

struct hdr_histogram;  // NOLINT(readability-identifier-naming): the library's name.

namespace tensift::loadtest {

// All zero if nothing was recorded.
struct Distribution {
  double min = 0;
  double mean = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
  double p99_9 = 0;
  double p99_99 = 0;
  double max = 0;
  int64_t count = 0;
};

struct Statistic {
  // In JSON and CSV, whose readers would have to quote a dot.
  std::string key() const { return absl::StrReplaceAll(name, {{".", "_"}}); }

  std::string_view name;
  double Distribution::* member;
};

inline constexpr auto kStatistics = std::to_array<Statistic>({
    {"min", &Distribution::min},
    {"mean", &Distribution::mean},
    {"p50", &Distribution::p50},
    {"p90", &Distribution::p90},
    {"p99", &Distribution::p99},
    {"p99.9", &Distribution::p99_9},
    {"p99.99", &Distribution::p99_99},
    {"max", &Distribution::max},
});

// An HdrHistogram of nanoseconds or bytes. Its least, mean and greatest values are exact.
class Histogram {
 public:
  // A percentile is right to so many digits. Three take 330 KB, and two 45 KB.
  explicit Histogram(int digits = 3);

  void Record(int64_t value);
  void Add(const Histogram& other);

  int64_t count() const;
  double Percentile(double percent) const;
  // With every value divided by `unit`.
  Distribution Summary(double unit) const;

 private:
  std::unique_ptr<hdr_histogram, void (*)(hdr_histogram*)> counts_;
  int64_t min_ = INT64_MAX;
  int64_t max_ = 0;
  double sum_ = 0;
};

}  // namespace tensift::loadtest
