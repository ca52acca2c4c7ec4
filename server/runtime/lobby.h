// The places for calls of one kind. A lone party may fill them all. Once they are full, a call from
// a party that has few takes the place of the newest from the party that has the most.
#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "server/runtime/budget.h"

namespace tensift::runtime {

// Safe on any thread, and outlives its guests.
class Lobby {
 public:
  class Guest;

  // `limit` ends a refusal, as in "1024 calls, by --max-calls".
  Lobby(int64_t places, std::string limit) : places_(places), limit_(std::move(limit)) {}

 private:
  using Lock = std::unique_lock<std::mutex>;

  // It unlocks before it evicts anyone.
  absl::Status Admit(Guest& guest, Lock lock);

  // These need mutex_.
  void Add(Guest& guest);
  void Remove(Guest& guest);
  Guest* ChooseVictim(const Party& asker) const;

  const int64_t places_;
  const std::string limit_;
  std::mutex mutex_;
  std::list<Guest*> guests_;    // Guarded by mutex_. The newest is first.
  std::set<uint64_t> in_door_;  // Guarded by mutex_. The connections that have a call there.
  Shares shares_;               // Guarded by mutex_.
};

// One call.
class Lobby::Guest {
 public:
  Guest(Lobby& lobby, Party party, Budget::Evict evict)
      : lobby_(lobby), party_(party), evict_(std::move(evict)) {}
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;
  ~Guest() { Leave(); }

  // If its caller is only a guess, one call of a connection may stand in the door of a full lobby,
  // until it ends or SetCaller decides.
  absl::Status Enter(bool is_guess = false);
  absl::Status SetCaller(uint64_t caller);
  // For a call that can no longer be turned away.
  void Keep();
  void Leave();

 private:
  friend class Lobby;

  bool LeaveDoor();

  Lobby& lobby_;
  // Guarded by the lobby's mutex.
  Party party_;
  Budget::Evict evict_;
  bool is_in_door_ = false;
  std::optional<std::list<Guest*>::iterator> place_;
};

}  // namespace tensift::runtime
