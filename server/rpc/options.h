#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

#include "core/base/units.h"
#include "core/program/server_info.h"

namespace tensift::rpc {

// `tensiftd --help` explains each of these.
struct Options {
  using Duration = std::chrono::steady_clock::duration;

  std::string listen = "127.0.0.1:50051";

  std::filesystem::path token_file;
  std::filesystem::path tls_cert;
  std::filesystem::path tls_key;
  std::filesystem::path tls_client_ca;
  bool allow_anonymous = false;

  Limits limits;
  int max_connections = 4096;
  bool shares_memory = true;  // No flag sets it. It is false if descriptors are short.
  int max_calls_per_connection = 256;
  int max_calls = 1024;
  int max_watches = 2048;
  int64_t intake_bytes = 32 * kMiB;
  int64_t window_bytes = 64 * kKiB;
  Duration queue_timeout = std::chrono::seconds(30);
  Duration stall_timeout = std::chrono::seconds(30);
  int64_t min_transfer_rate = 64 * kKiB;  // Bytes a second.
  Duration max_connection_age = std::chrono::minutes(10);
};

// Whether only this machine can reach a listening address.
bool IsLocal(const std::string& address);

}  // namespace tensift::rpc
