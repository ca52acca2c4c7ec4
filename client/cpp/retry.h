// Which failed calls may be repeated, and when.
#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include "absl/status/status.h"

namespace tensift {

// The pauses between the attempts of one call.
class Backoff {
 public:
  // What is known of a failed attempt besides its status.
  struct Circumstances {
    std::chrono::milliseconds hint{};  // How long an overloaded server asked for.
    bool unsent = false;               // There was no connection to send it on.
    // A server that was never reached is taken to be absent, so that a wrong address fails at once.
    bool server_was_reached = false;
  };

  explicit Backoff(int retries) : retries_(retries) {}

  // Empty if the call must not be repeated. An attempt with no connection costs the server nothing,
  // so it is made again and again through its pause, and those attempts count as one retry.
  std::optional<std::chrono::milliseconds> PauseAfter(const absl::Status& failure,
                                                      const Circumstances& circumstances);

 private:
  const int retries_;
  int retries_done_ = 0;
  std::chrono::steady_clock::time_point poll_until_;
};

// Returns false if it was stopped first.
bool Sleep(std::chrono::milliseconds time, const std::stop_token& stop);

}  // namespace tensift
