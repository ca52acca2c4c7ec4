#include "server/monitor/log.h"

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "nlohmann/json.hpp"
#include "tensor/units.h"

namespace tensift::monitor {
namespace {

constexpr int64_t kMostPendingBytes = 4 * kMiB;

// Fields as one JSON object, or as key=value pairs. Either way no text can end the line early.
class Line {
 public:
  Line(const LogOptions& options, std::string_view level) : json_(options.format == "json") {
    Text("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()));
    Text("level", level);
  }

  // Leaves out empty text.
  void Text(std::string_view key, std::string_view text) {
    if (text.empty()) return;
    const auto is_plain = [](char c) {
      return absl::ascii_isgraph(c) && c != '"' && c != '\\' && c != '=';
    };
    if (std::ranges::all_of(text, is_plain)) {
      const std::string_view quote = json_ ? "\"" : "";
      Field(key, absl::StrCat(quote, text, quote));
    } else {
      Field(key, nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                           nlohmann::json::error_handler_t::replace));
    }
  }

  void Field(std::string_view key, const absl::AlphaNum& value) {
    if (json_) {
      absl::StrAppend(&text_, text_.empty() ? "{\"" : ",\"", key, "\":", value);
    } else {
      absl::StrAppend(&text_, text_.empty() ? "" : " ", key, "=", value);
    }
  }

  void Millis(std::string_view key, std::chrono::nanoseconds time) {
    Field(key, std::chrono::duration<double, std::milli>(time).count());
  }

  std::string Finish() && { return std::move(text_) + (json_ ? "}\n" : "\n"); }

 private:
  const bool json_;
  std::string text_;
};

}  // namespace

Log::Log(LogOptions options)
    : options_(std::move(options)), writer_([this](const std::stop_token& stop) { Drain(stop); }) {}

void Log::Request(const Record& record) {
  if (options_.requests == "none" || (options_.requests == "failed" && record.status.ok())) return;
  Line line(options_, absl::IsInternal(record.status) ? "error" : "info");
  line.Text("method", record.method);
  line.Text("operation", record.operation);
  line.Text("status", record.outcome());
  line.Millis("elapsed_ms", record.elapsed);
  line.Field("received_bytes", record.received_bytes);
  line.Field("sent_bytes", record.sent_bytes);
  line.Text("device", record.stats.device);
  if (record.status.ok() && !record.stats.device.empty()) {
    line.Millis("queue_ms", record.stats.queued);
    line.Millis("compute_ms", record.stats.computing);
    line.Field("peak_bytes", record.stats.peak_bytes);
  }
  line.Text("namespace", record.space);
  line.Text("peer", record.peer);
  line.Text("request_id", record.request_id);
  line.Text("trace_id", record.trace_id);
  line.Text("message", record.status.message());
  Append(std::move(line).Finish());
}

void Log::Flush() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(1),
                    [this] { return pending_.empty() && !writing_; });
}

void Log::Event(std::string_view level, std::string_view message) {
  Line line(options_, level);
  line.Text("message", message);
  Append(std::move(line).Finish());
}

void Log::Append(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (std::ssize(pending_) > kMostPendingBytes) {
    ++dropped_;
    return;
  }
  if (pending_.empty()) changed_.notify_all();
  pending_ += line;
}

void Log::Drain(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !pending_.empty(); })) {
    const std::string lines = std::exchange(pending_, {});
    const int64_t dropped = std::exchange(dropped_, 0);
    writing_ = true;
    lock.unlock();
    std::fwrite(lines.data(), 1, lines.size(), stderr);
    if (dropped > 0)
      Warn(absl::StrCat("dropped ", dropped, " lines: the log's reader is too slow"));
    // A busy server then wakes this thread once for many lines.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    lock.lock();
    writing_ = false;
    changed_.notify_all();
  }
}

}  // namespace tensift::monitor
