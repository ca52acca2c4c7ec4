#include "client/cpp/retry.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>

#include "tensor/error.h"

namespace tensift {

// A write whose connection broke has Reason::kOutcomeUnknown, so kUnreachable is safe to repeat.
std::optional<std::chrono::milliseconds> PauseBeforeRetry(const absl::Status& failure,
                                                          int retries_done,
                                                          std::chrono::milliseconds hint,
                                                          bool server_was_reached) {
  const Reason reason = ReasonOf(failure);
  if (reason != Reason::kOverloaded && !(reason == Reason::kUnreachable && server_was_reached)) {
    return std::nullopt;
  }
  // Chance keeps callers that failed together from coming back together.
  const int longest = std::min(100 << std::min(retries_done, 10), 5000);
  std::random_device random;
  return hint +
         std::chrono::milliseconds(std::uniform_int_distribution(longest / 2, longest)(random));
}

bool Sleep(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace tensift
