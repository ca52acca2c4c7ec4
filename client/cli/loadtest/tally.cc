#include "client/cli/loadtest/tally.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tensift::loadtest {
namespace {

constexpr double kNanosPerMilli = 1e6;
constexpr int64_t kMostSlices = 200;
// Slices with few requests show mostly chance, so they are joined while there are many.
constexpr int64_t kFewSlices = 24;
constexpr int64_t kFewRequests = 20;

void Count(const Failure& failure, FailuresByReason& by_reason) {
  Failures& failures = by_reason[failure.reason];
  if (failures.count++ == 0) failures.first_message = failure.message;
}

// Twenty steps for each nine, as far as the requests reach.
std::vector<Quantile> Quantiles(const Histogram& latency) {
  std::vector<Quantile> quantiles;
  for (int step = 0; latency.count() > 0; ++step) {
    const double one_in = std::pow(10, step / 20.0);
    const double percent = 100 - 100 / one_in;
    const bool last = one_in >= latency.count();
    quantiles.push_back({percent, latency.Percentile(last ? 100 : percent) / kNanosPerMilli});
    if (last) break;
  }
  return quantiles;
}

}  // namespace

void Tally::Group::Add(const Sample& sample) {
  ++requests;
  if (sample.has_latency) latency.Record((sample.ended - sample.due).count());
  retries += std::ssize(sample.retries);
  if (sample.failure) {
    ++errors;
    return;
  }
  sent_bytes += sample.sent_bytes;
  received_bytes += sample.received_bytes;
  queue.Record(sample.stats.queue_time.count());
  compute.Record(sample.stats.compute_time.count());
  peak_bytes.Record(sample.stats.peak_bytes);
}

Figures Tally::Group::Over(double seconds) const {
  return {.requests = requests,
          .errors = errors,
          .retries = retries,
          .requests_per_second = (requests - errors) / seconds,
          .sent_bytes_per_second = sent_bytes / seconds,
          .received_bytes_per_second = received_bytes / seconds,
          .latency = latency.Summary(kNanosPerMilli),
          .queue = queue.Summary(kNanosPerMilli),
          .compute = compute.Summary(kNanosPerMilli),
          .peak_bytes = peak_bytes.Summary(1)};
}

void Tally::Slice::Add(const Slice& other) {
  requests += other.requests;
  errors += other.errors;
  latency.Add(other.latency);
}

Tally::Tally(const Phase& phase, size_t jobs, size_t servers)
    : result_{.phase = phase}, by_job_(jobs), by_server_(servers) {}

void Tally::Add(const Sample& sample) {
  for (Group* group : {&total_, &by_job_[sample.job], &by_server_[sample.server]}) {
    group->Add(sample);
  }
  if (sample.failure) {
    Count(*sample.failure, result_.errors);
  } else {
    ++result_.by_device[sample.stats.device];
  }
  for (const Failure& retry : sample.retries) Count(retry, result_.retries);

  if (sample.without_caller) {
    ++result_.strain.without_caller;
  } else {
    lateness_.Record((sample.sent - sample.due).count());
  }
  checking_ += sample.checking;
  last_end_ = std::max(last_end_, sample.ended);

  while (sample.ended / slice_length_ >= kMostSlices) Coarsen();
  const size_t index = sample.ended / slice_length_;
  if (index >= slices_.size()) slices_.resize(index + 1);
  Slice& slice = slices_[index];
  ++slice.requests;
  slice.errors += sample.failure.has_value();
  if (sample.has_latency) slice.latency.Record((sample.ended - sample.due).count());
}

void Tally::Coarsen() {
  std::vector<Slice> joined(CeilDiv(slices_.size(), 2));
  for (size_t i = 0; i < slices_.size(); ++i) joined[i / 2].Add(slices_[i]);
  slices_ = std::move(joined);
  slice_length_ *= 2;
}

std::vector<Interval> Tally::Timeline(Nanos end) {
  while (end / slice_length_ >
         std::clamp(total_.requests / kFewRequests, kFewSlices, kMostSlices)) {
    Coarsen();
  }
  // The last slice takes in the remainder, which alone could be too short to have a rate.
  const size_t count = std::max<size_t>(end / slice_length_, 1);
  slices_.resize(count + 1);
  slices_[count - 1].Add(slices_[count]);
  std::vector<Interval> timeline;
  for (size_t i = 0; i < count; ++i) {
    const auto& [requests, errors, latency] = slices_[i];
    const double from = Seconds(slice_length_ * i);
    const double to = Seconds(i + 1 == count ? end : Nanos(slice_length_ * (i + 1)));
    timeline.push_back({to, requests, (requests - errors) / (to - from), errors / (to - from),
                        latency.Summary(kNanosPerMilli)});
  }
  return timeline;
}

Measurement Tally::Finish(Nanos horizon, double cpu_cores) && {
  const Nanos end = std::max({horizon, last_end_, Nanos(1)});  // To divide by.
  const double seconds = Seconds(end);
  result_.seconds = Seconds(std::max(horizon, last_end_));
  result_.offered_seconds = Seconds(horizon);
  result_.total = total_.Over(seconds);
  for (const Group& group : by_job_) result_.by_operation.push_back(group.Over(seconds));
  for (const Group& group : by_server_) result_.by_server.push_back(group.Over(seconds));
  result_.quantiles = Quantiles(total_.latency);
  result_.timeline = Timeline(end);
  result_.strain.cpu_cores = cpu_cores;
  result_.strain.checking_share = Seconds(checking_) / (seconds * result_.phase.callers);
  result_.strain.lateness = lateness_.Summary(kNanosPerMilli);
  return std::move(result_);
}

}  // namespace tensift::loadtest
