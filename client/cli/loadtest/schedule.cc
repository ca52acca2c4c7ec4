#include "client/cli/loadtest/schedule.h"

#include <algorithm>
#include <cmath>

namespace tensift::loadtest {
namespace {

Nanos TimeAt(double periods, double rate) { return Nanos(std::llround(periods * 1e9 / rate)); }

}  // namespace

std::optional<Schedule::Ticket> Schedule::Next(Nanos now) {
  const std::lock_guard lock(mutex_);
  const Nanos due = phase_.rate ? TimeAt(periods_, *phase_.rate) : now;
  if (due >= phase_.duration || issued_ == phase_.requests) return std::nullopt;
  periods_ += phase_.arrivals == Arrivals::kPoisson ? std::exponential_distribution()(random_) : 1;
  return Ticket{issued_++, due};
}

void Schedule::Cut(Nanos now) {
  const std::lock_guard lock(mutex_);
  phase_.duration = std::min(phase_.duration, now);
}

Nanos Schedule::horizon() const {
  const std::lock_guard lock(mutex_);
  return phase_.rate ? std::min(TimeAt(periods_, *phase_.rate), phase_.duration) : Nanos(0);
}

}  // namespace tensift::loadtest
