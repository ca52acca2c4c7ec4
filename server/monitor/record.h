#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/base/error.h"
#include "core/program/program.h"

namespace tensift::monitor {

// What the log and the metrics learn about one call.
struct Record {
  static constexpr std::string_view kOk = "OK";
  static constexpr std::string_view kNoSteps = "echo";  // The operation of a program with none.
  static constexpr std::string_view kWatch = "watch";   // That of a watch, whatever its program.

  bool is_watch() const { return operation == kWatch; }

  // kOk, or the reason.
  std::string_view outcome() const { return status.ok() ? kOk : Name(ReasonOf(status)); }

  // These two come from fixed lists, so they can label a metric.
  std::string_view method;     // "ExecuteBidi"
  std::string_view operation;  // The program's last computing step; else the method.

  // The caller chose these.
  std::string request_id;
  std::string trace_id;
  std::string name_space;

  std::string peer;
  std::string caller;        // A token's or a certificate's name.
  bool lacks_token = false;  // A valid one, where the server needs that.
  absl::Status status;
  Stats stats;  // The device is empty for a call that reached none.
  std::chrono::nanoseconds elapsed{};
  int64_t received_bytes = 0;
  int64_t sent_bytes = 0;
};

}  // namespace tensift::monitor
