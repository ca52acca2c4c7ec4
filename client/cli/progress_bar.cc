#include "client/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>

#include "absl/strings/str_format.h"
#include "core/base/units.h"

namespace tensift::cli {
namespace {

constexpr int kCells = 20;
constexpr auto kRedrawEvery = std::chrono::milliseconds(100);
// A transfer is long once it has taken kPatience, or from the start if it has kLongBytes.
constexpr auto kPatience = std::chrono::milliseconds(300);
constexpr int64_t kLongBytes = 64 * kMiB;

}  // namespace

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
}

CallOptions ProgressBar::Options() {
  if (!isatty(STDERR_FILENO)) return {};
  return {.progress = std::bind_front(&ProgressBar::Update, this)};
}

void ProgressBar::Update(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (first_.bytes == 0 || first_.direction != progress.direction) {
    first_ = progress;
    started_ = now;
    next_draw_ = drawn_ || progress.total_bytes >= kLongBytes ? now : now + kPatience;
  }
  // A full bar stays up while the server computes.
  const bool finishes = drawn_ && progress.bytes == progress.total_bytes;
  if (now < next_draw_ && !finishes) return;
  next_draw_ = now + kRedrawEvery;
  drawn_ = true;

  const double share =
      static_cast<double>(progress.bytes) / std::max(progress.total_bytes, progress.bytes);
  const double seconds = std::chrono::duration<double>(now - started_).count();
  const std::string rate =
      seconds > 0 ? FormatBytes((progress.bytes - first_.bytes) / seconds) + "/s" : "";
  absl::FPrintF(stderr, "\r%-9s [%-*s] %3d%% of %s  %s\x1b[K",
                progress.direction == Progress::Direction::kUpload ? "sending" : "receiving",
                kCells, std::string(share * kCells, '#'), static_cast<int>(share * 100),
                FormatBytes(progress.total_bytes), rate);
}

}  // namespace tensift::cli
