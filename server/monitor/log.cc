#include "server/monitor/log.h"

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "core/base/units.h"
#include "nlohmann/json.hpp"

namespace tensift::monitor {
namespace {

constexpr size_t kMostPendingBytes = 8 * kMiB;
// About what an entry holds besides its message.
constexpr size_t kEntryBytes = 512;

constexpr int kRationLines = 100;
constexpr std::chrono::minutes kRationTime(1);

// Fields as one JSON object, or as key=value pairs. Either way no text can end the line early.
class Line {
 public:
  explicit Line(const LogOptions& options) : json_(options.format == "json") {}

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

void AddFields(const Record& record, Line& line) {
  line.Text("method", record.method);
  line.Text("operation", record.operation);
  line.Text("status", record.outcome());
  line.Millis("elapsed_ms", record.elapsed);
  line.Field("received_bytes", record.received_bytes);
  line.Field("sent_bytes", record.sent_bytes);
  line.Text("device", record.stats.device);
  if (record.status.ok() && !record.stats.device.empty()) {
    line.Millis("queue_ms", record.stats.queue_time);
    line.Millis("compute_ms", record.stats.compute_time);
    line.Field("peak_bytes", record.stats.peak_bytes);
  }
  line.Text("namespace", record.name_space);
  line.Text("caller", record.caller);
  line.Text("peer", record.peer);
  line.Text("request_id", record.request_id);
  line.Text("trace_id", record.trace_id);
  line.Text("message", record.status.message());
}

void AddFields(const std::string& message, Line& line) { line.Text("message", message); }

}  // namespace

Log::Log(LogOptions options)
    : options_(std::move(options)), writer_([this](const std::stop_token& stop) { Drain(stop); }) {}

void Log::Request(Record record) {
  if (options_.requests == "none" || (options_.requests == "failed" && record.status.ok())) return;
  if (record.lacks_token && !Take(refusals_)) return;
  const std::string_view level = absl::IsInternal(record.status) ? "error" : "info";
  const size_t message_bytes = record.status.message().size();
  Append({std::chrono::system_clock::now(), level, std::move(record)}, message_bytes);
}

void Log::WarnOfStranger(std::string_view message) {
  constexpr size_t kMostBytes = 1000;
  if (Take(warnings_)) Warn(message.substr(0, kMostBytes));
}

bool Log::Take(Ration& ration) {
  std::unique_lock lock(mutex_);
  if (const auto now = std::chrono::steady_clock::now(); now >= ration.ends) {
    ration.ends = now + kRationTime;
    ration.lines = 0;
  }
  const int64_t number = ++ration.lines;
  lock.unlock();
  if (number == kRationLines + 1) {
    Warn(absl::StrCat("there have been ", kRationLines, " ", ration.of,
                      " within a minute, so the rest of that minute's are left out"));
  }
  return number <= kRationLines;
}

void Log::Flush() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(1),
                    [this] { return pending_.empty() && !writing_; });
}

void Log::Event(std::string_view level, std::string_view message) {
  Append({std::chrono::system_clock::now(), level, std::string(message)}, message.size());
}

void Log::Append(Entry entry, size_t message_bytes) {
  const std::lock_guard lock(mutex_);
  if (pending_bytes_ > kMostPendingBytes) {
    ++dropped_;
    return;
  }
  if (pending_.empty()) changed_.notify_all();
  pending_.push_back(std::move(entry));
  pending_bytes_ += kEntryBytes + message_bytes;
}

std::string Log::Format(const Entry& entry) const {
  Line line(options_);
  line.Text("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(entry.time),
                                     absl::UTCTimeZone()));
  line.Text("level", entry.level);
  std::visit([&line](const auto& what) { AddFields(what, line); }, entry.what);
  return std::move(line).Finish();
}

void Log::Drain(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !pending_.empty(); })) {
    const std::vector<Entry> entries = std::exchange(pending_, {});
    const int64_t dropped = std::exchange(dropped_, 0);
    pending_bytes_ = 0;
    writing_ = true;
    lock.unlock();
    std::string lines;
    for (const Entry& entry : entries) lines += Format(entry);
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
