// What a call needs before its request can be read: a place in a lobby, and room in an intake.
//
// Until then nobody knows the request's size, nor its caller if that is a namespace. So a read
// takes room for the largest message, and a connection's last request is the guess at its next.
// Large requests keep their room while they wait for memory, so an intake of four messages or more
// has a *reserve* of one. A connection that is known for large requests leaves it free. Another's
// large request that has taken it may wait only briefly.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "server/rpc/task.h"
#include "server/runtime/budget.h"
#include "server/runtime/lobby.h"

namespace tensift::rpc {

// Safe on any thread, and outlives its visits.
class Entrance {
 public:
  struct Size {
    int64_t places;
    std::string calls;  // What a refusal calls them.
    int64_t intake_bytes;
    std::string intake_flag = "";
    bool has_namespaces = true;
  };

  class Visit;

  Entrance(Size size, int64_t message_bytes);

  // Call it ten times a second.
  void Tick() { intake_.Sweep(intake_.limit()); }

 private:
  struct Habit {
    uint64_t caller;
    bool is_light;
  };

  bool has_reserve() const { return intake_.limit() >= 4 * message_bytes_; }
  std::optional<Habit> HabitOf(uint64_t connection) const;
  void Note(uint64_t connection, Habit habit);

  const int64_t message_bytes_;
  const bool has_namespaces_;
  runtime::Lobby lobby_;
  runtime::Budget intake_;
  mutable std::mutex mutex_;
  std::map<uint64_t, Habit> habits_;  // Guarded by mutex_. By connection.
};

// One call's. Its handler drives it, and any thread may ask about it or withdraw it.
class Entrance::Visit {
 public:
  // `caller` is known already if it has a token or a certificate.
  Visit(Entrance& entrance, uint64_t connection, std::optional<uint64_t> caller,
        const runtime::Budget::Evict& evict);

  absl::Status Enter() {
    return guest_.Enter(/*is_guess=*/!is_named_ && entrance_.has_namespaces_);
  }
  // Once its request has been read. It may lose its place over that.
  absl::Status SetNamespace(std::string_view name_space);
  // It can no longer be turned away.
  void Keep() { guest_.Keep(); }
  void Leave();

  // Gives back any room that it has, and waits for a message's worth.
  void TakeRoom(bool is_for_reply, runtime::Clock::time_point deadline,
                Callback<absl::Status> then);
  void ShrinkRoom(int64_t bytes);
  void Withdraw() { stake_.Withdraw(); }

  const runtime::Party& party() const { return party_; }
  int64_t room() const { return stake_.held(); }
  bool waits_for_room() const { return waits_for_room_; }
  bool would_wait() const { return !stake_.CanReserve(Needed(/*is_for_reply=*/false)); }
  bool holds_reserve() const;
  bool is_in_the_way() const { return room() > 0 && entrance_.intake_.waiting() > 0; }

 private:
  bool is_heavy() const { return habit_ && !habit_->is_light; }
  int64_t Needed(bool is_for_reply) const;

  Entrance& entrance_;
  const std::optional<Habit> habit_;
  const bool is_named_;
  runtime::Party party_;
  runtime::Lobby::Guest guest_;
  runtime::Budget::Stake stake_;
  std::atomic<bool> waits_for_room_ = false;
};

}  // namespace tensift::rpc
