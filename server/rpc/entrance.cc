#include "server/rpc/entrance.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/hash/hash.h"
#include "core/base/units.h"
#include "core/program/resident.h"

namespace tensift::rpc {
namespace {

constexpr int64_t kLightBytes = 16 * kKiB;
constexpr size_t kMostHabits = 1 << 14;

uint64_t NumberOf(std::string_view name_space) { return absl::HashOf(name_space); }

// In the intake, a connection answers for its caller's others only once it sends large requests.
runtime::Party Alone(uint64_t connection) { return {connection, connection}; }

}  // namespace

Entrance::Entrance(Size size, int64_t message_bytes)
    : message_bytes_(message_bytes),
      has_namespaces_(size.has_namespaces),
      lobby_(size.places, std::move(size.calls)),
      intake_(std::move(size.intake_flag), size.intake_bytes, /*held_per_free=*/1) {}

std::optional<Entrance::Habit> Entrance::HabitOf(uint64_t connection) const {
  const std::lock_guard lock(mutex_);
  const auto found = habits_.find(connection);
  return found == habits_.end() ? std::nullopt : std::optional(found->second);
}

void Entrance::Note(uint64_t connection, Habit habit) {
  const std::lock_guard lock(mutex_);
  if (habits_.size() >= kMostHabits) habits_.clear();
  habits_.insert_or_assign(connection, habit);
}

Entrance::Visit::Visit(Entrance& entrance, uint64_t connection, std::optional<uint64_t> caller,
                       const runtime::Budget::Evict& evict)
    : entrance_(entrance),
      habit_(entrance.HabitOf(connection)),
      is_named_(caller.has_value()),
      party_{caller.value_or(habit_ ? habit_->caller : NumberOf(kDefaultNamespace)), connection},
      guest_(entrance.lobby_, party_, evict),
      stake_(entrance.intake_, is_heavy() ? party_ : Alone(connection), evict) {}

absl::Status Entrance::Visit::SetNamespace(std::string_view name_space) {
  if (!is_named_) party_.caller = NumberOf(name_space);
  const bool is_light = room() <= kLightBytes;
  entrance_.Note(party_.connection, {party_.caller, is_light});
  if (!is_light && !is_heavy()) entrance_.intake_.Merge(Alone(party_.connection), party_);
  return guest_.SetCaller(party_.caller);
}

void Entrance::Visit::Leave() {
  ShrinkRoom(0);
  guest_.Leave();
}

void Entrance::Visit::TakeRoom(bool is_for_reply, runtime::Clock::time_point deadline,
                               Callback<absl::Status> then) {
  ShrinkRoom(0);
  waits_for_room_ = true;
  const auto decided = std::make_shared<Callback<absl::Status>>(
      [this, then = std::move(then)](absl::Status status) mutable {
        waits_for_room_ = false;
        ShrinkRoom(entrance_.message_bytes_);
        then(std::move(status));
      });
  if (stake_.Reserve(Needed(is_for_reply), deadline,
                     [decided](absl::Status status) { (*decided)(std::move(status)); })) {
    (*decided)(absl::OkStatus());
  }
}

void Entrance::Visit::ShrinkRoom(int64_t bytes) {
  stake_.Release(std::max<int64_t>(room() - bytes, 0));
}

bool Entrance::Visit::holds_reserve() const {
  const runtime::Budget& intake = entrance_.intake_;
  return entrance_.has_reserve() && !is_heavy() && room() > kLightBytes &&
         intake.limit() - intake.used() < entrance_.message_bytes_;
}

// To leave the reserve free, it asks for that too, and then gives it back.
int64_t Entrance::Visit::Needed(bool is_for_reply) const {
  const bool leaves_reserve = entrance_.has_reserve() && (is_heavy() || is_for_reply);
  return entrance_.message_bytes_ * (leaves_reserve ? 2 : 1);
}

}  // namespace tensift::rpc
