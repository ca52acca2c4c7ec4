#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <variant>
#include <vector>

#include "server/monitor/record.h"

namespace tensift::monitor {

struct LogOptions {
  std::string format = "text";   // Or "json".
  std::string requests = "all";  // Or "failed", or "none".
};

// Lines on standard error. Its own thread formats and writes them, so a reader that has stopped
// blocks no call: lines past a few MiB are dropped, and counted. Safe on any thread.
class Log {
 public:
  explicit Log(LogOptions options);

  void Info(std::string_view message) { Event("info", message); }
  void Warn(std::string_view message) { Event("warning", message); }
  void Fail(std::string_view message) { Event("error", message); }
  void Request(Record record);
  // A warning that anyone who can connect may cause. These, and the lines of calls without a valid
  // token, are rationed.
  void WarnOfStranger(std::string_view message);

  // Waits for the lines so far to be written, but not for a reader that has stopped.
  void Flush();

 private:
  struct Entry {
    std::chrono::system_clock::time_point time;
    std::string_view level;
    std::variant<std::string, Record> what;
  };

  struct Ration {
    std::string_view of;
    int64_t lines = 0;
    std::chrono::steady_clock::time_point ends;
  };

  // Whether it has room for one more line.
  bool Take(Ration& ration);
  void Event(std::string_view level, std::string_view message);
  void Append(Entry entry, size_t message_bytes);
  std::string Format(const Entry& entry) const;
  void Drain(const std::stop_token& stop);

  const LogOptions options_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Entry> pending_;                      // Guarded by mutex_.
  size_t pending_bytes_ = 0;                        // Guarded by mutex_.
  bool writing_ = false;                            // Guarded by mutex_.
  int64_t dropped_ = 0;                             // Guarded by mutex_.
  Ration refusals_{"calls without a valid token"};  // Guarded by mutex_.
  Ration warnings_{"warnings from gRPC"};           // Guarded by mutex_.
  std::jthread writer_;
};

}  // namespace tensift::monitor
