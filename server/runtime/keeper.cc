#include "server/runtime/keeper.h"

#include <chrono>
#include <utility>

#include "core/base/error.h"

namespace tensift::runtime {
namespace {

// A fold that fails for lack of room has taken all the room that there was.
constexpr std::chrono::seconds kPauseAfterFailedFold(30);

}  // namespace

void Keeper::Tick() {
  for (bool is_behind = true; is_behind && !stopping_;) {
    const absl::StatusOr<bool> more_expired = archive_.DeleteExpired();
    is_behind = more_expired.value_or(false);
    absl::Status status = data_dir_.journal() ? Tend(*data_dir_.journal()) : absl::OkStatus();
    status.Update(more_expired.status());
    if (std::exchange(last_failure_, status.message()) != status.message() && !status.ok()) {
      warn_(store::DataDir::Blame(status).message());
    }
  }
}

absl::Status Keeper::Tend(store::Journal& journal) {
  RETURN_IF_ERROR(Within("it takes no writes until the server is restarted", data_dir_.fault()));
  if (journal.Overgrown() && next_fold_.load() <= Clock::now()) {
    next_fold_ = Clock::time_point::max();
    workers_.Submit(Workers::Lane::kBulk, [this](int) { FoldOvergrown(); });
  }
  return journal.Tidy();
}

// Many small tensors may be overgrown together, so it goes on until none is.
void Keeper::FoldOvergrown() {
  const auto still_wanted = [this] { return stopping_ ? CallerGone() : absl::OkStatus(); };
  while (const std::optional<store::Key> key = data_dir_.journal()->Overgrown()) {
    const absl::Status status = archive_.Compact(*key, still_wanted);
    if (stopping_) return;
    if (status.ok()) continue;
    if (ReasonOf(status) == Reason::kNotFound) break;
    warn_(Within("cannot fold the patches of " + Describe(*key), status).message());
    next_fold_ = Clock::now() + kPauseAfterFailedFold;
    return;
  }
  next_fold_ = Clock::now();
}

}  // namespace tensift::runtime
