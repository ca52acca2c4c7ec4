#pragma once

#include <map>
#include <optional>

namespace tensift::loadtest {

// Looks for the highest rate that holds: up or down until one rate has held and another has not,
// and then between the two until they are within 5%. A rate must miss twice to end the search, or
// one hiccup would.
class Sweep {
 public:
  static constexpr int kMostSteps = 32;

  // No rate below `lowest` is tried, unless it is the first.
  Sweep(double first, double lowest) : next_(first), lowest_(lowest) {}

  // Empty once the search is over.
  std::optional<double> next() const { return next_; }

  // Takes the outcome of next().
  void Record(bool held);

 private:
  std::optional<double> Choose() const;

  std::optional<double> next_;
  double lowest_;
  std::optional<double> highest_held_;
  std::map<double, int> misses_;  // How often, for each rate above that.
  int steps_ = 0;
};

// To three digits, which is all that a measurement has.
double RoundRate(double rate);

}  // namespace tensift::loadtest
