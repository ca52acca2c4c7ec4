#include "client/cli/loadtest/sweep.h"

#include <algorithm>
#include <cmath>

#include "client/cli/loadtest/settings.h"

namespace tensift::loadtest {

void Sweep::Record(bool held) {
  if (held) {
    highest_held_ = next_;
    misses_.erase(*next_);
  } else {
    ++misses_[*next_];
  }
  next_ = ++steps_ < kMostSteps ? Choose() : std::nullopt;
}

std::optional<double> Sweep::Choose() const {
  if (misses_.empty()) {
    if (*highest_held_ >= kMaxRate) return std::nullopt;
    return RoundRate(2 * *highest_held_);
  }
  const auto [lowest_missed, times] = *misses_.begin();
  if (!highest_held_ && lowest_missed / 4 >= lowest_) return RoundRate(lowest_missed / 4);
  if (highest_held_ && lowest_missed > 1.05 * *highest_held_) {
    return RoundRate(std::sqrt(*highest_held_ * lowest_missed));
  }
  if (times == 1) return lowest_missed;
  return std::nullopt;
}

double RoundRate(double rate) {
  rate = std::clamp(rate, kMinRate, kMaxRate);
  const double places = 2 - std::floor(std::log10(rate));
  // Powers of ten are exact only from 1 up.
  const double scale = std::pow(10, std::abs(places));
  return places > 0 ? std::round(rate * scale) / scale : std::round(rate / scale) * scale;
}

}  // namespace tensift::loadtest
