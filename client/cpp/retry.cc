#include "client/cpp/retry.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <random>

#include "core/base/error.h"

namespace tensift {

// A write whose connection broke has Reason::kOutcomeUnknown, so kUnreachable is safe to repeat.
std::optional<std::chrono::milliseconds> Backoff::PauseAfter(const absl::Status& failure,
                                                             const Circumstances& circumstances) {
  constexpr std::chrono::milliseconds kPollPeriod(100);
  const bool overloaded = ReasonOf(failure) == Reason::kOverloaded;
  const bool lost = ReasonOf(failure) == Reason::kUnreachable && circumstances.server_was_reached;
  if (!overloaded && !lost) return std::nullopt;
  const auto now = std::chrono::steady_clock::now();
  if (circumstances.unsent && now < poll_until_) return kPollPeriod;
  if (retries_done_ >= retries_) return std::nullopt;

  // A restart takes seconds, so five pauses for a lost server add up to 4.5 s at least.
  const int longest =
      static_cast<int>(std::min(100 * std::pow(lost ? 3 : 2, retries_done_++), 5000.0));
  // Chance keeps callers that failed together from coming back together.
  std::random_device random;
  const std::chrono::milliseconds pause(
      std::uniform_int_distribution(longest / 2, longest)(random));
  if (!circumstances.unsent) return circumstances.hint + pause;
  poll_until_ = now + pause;
  return std::min(pause, kPollPeriod);
}

bool Sleep(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace tensift
