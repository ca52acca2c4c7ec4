#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "tensor/server_info.h"
#include "tensor/units.h"

namespace tensift::rpc {

// `tensiftd --help` explains each of these.
struct Options {
  using Duration = std::chrono::steady_clock::duration;

  std::string listen = "127.0.0.1:50051";
  Limits limits;
  int max_calls = 1024;
  int64_t intake_bytes = 32 * kMiB;
  int64_t window_bytes = 256 * kKiB;
  Duration queue_timeout = std::chrono::seconds(30);
  Duration stall_timeout = std::chrono::seconds(30);
  int64_t min_transfer_rate = 64 * kKiB;  // Bytes a second.
};

}  // namespace tensift::rpc
