// Which failed calls may be repeated, and when.
#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include "absl/status/status.h"

namespace tensift {

// Empty if the call must not be repeated. `hint` is how long an overloaded server asked for. One
// that was never reached is taken to be absent, so that a wrong address fails at once.
std::optional<std::chrono::milliseconds> PauseBeforeRetry(const absl::Status& failure,
                                                          int retries_done,
                                                          std::chrono::milliseconds hint,
                                                          bool server_was_reached);

// Returns false if it was stopped first.
bool Sleep(std::chrono::milliseconds time, const std::stop_token& stop);

}  // namespace tensift
