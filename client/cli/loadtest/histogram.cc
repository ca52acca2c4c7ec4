#include "client/cli/loadtest/histogram.h"

#include <algorithm>
#include <cstdlib>

#include "hdr/hdr_histogram.h"

namespace tensift::loadtest {
namespace {

constexpr int64_t kHighestValue = int64_t{1} << 50;  // Thirteen days, or a pebibyte.

hdr_histogram* NewCounts(int digits) {
  hdr_histogram* counts = nullptr;
  if (hdr_init(1, kHighestValue, digits, &counts) != 0) std::abort();  // Out of memory.
  return counts;
}

}  // namespace

Histogram::Histogram(int digits) : counts_(NewCounts(digits), hdr_close) {}

void Histogram::Record(int64_t value) {
  value = std::clamp<int64_t>(value, 0, kHighestValue);
  hdr_record_value(counts_.get(), value);
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
  sum_ += value;
}

void Histogram::Add(const Histogram& other) {
  hdr_add(counts_.get(), other.counts_.get());
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  sum_ += other.sum_;
}

int64_t Histogram::count() const { return counts_->total_count; }

// The library gives the top of a bucket, which may pass every value in it.
double Histogram::Percentile(double percent) const {
  return std::min(hdr_value_at_percentile(counts_.get(), percent), max_);
}

Distribution Histogram::Summary(double unit) const {
  if (count() == 0) return {};
  return {min_ / unit,
          sum_ / count() / unit,
          Percentile(50) / unit,
          Percentile(90) / unit,
          Percentile(99) / unit,
          Percentile(99.9) / unit,
          Percentile(99.99) / unit,
          max_ / unit,
          count()};
}

}  // namespace tensift::loadtest
