// The places for calls of one kind. A lone party may fill them all. Once they are full, a call from
// a party that has few takes the place of the newest from the party that has the most.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "server/runtime/budget.h"

namespace tensift::runtime {

// Safe on any thread, and outlives its places.
class Lobby {
 public:
  class Place;

  // `limit` ends a refusal, as in "1024 calls, by --max-calls".
  Lobby(int64_t places, std::string limit) : places_(places), limit_(std::move(limit)) {}

  // If the caller is only a guess, that of the connection's other calls is a better one.
  absl::StatusOr<std::unique_ptr<Place>> Enter(Party party, bool is_guess, Budget::Evict evict);

 private:
  // These need mutex_.
  void Add(Place& place);
  void Remove(Place& place);
  uint64_t GuessCaller(const Party& party) const;
  Place* ChooseVictim(const Party& asker) const;

  const int64_t places_;
  const std::string limit_;
  std::mutex mutex_;
  std::list<Place*> taken_;  // Guarded by mutex_. The newest is first.
  Shares shares_;            // Guarded by mutex_.
};

// One call's, until it is destroyed or its call is evicted.
class Lobby::Place {
 public:
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place();

  void SetCaller(uint64_t caller);
  // For a call that can no longer be turned away.
  void Keep();

 private:
  friend class Lobby;

  explicit Place(Lobby& lobby) : lobby_(lobby) {}

  Lobby& lobby_;
  // Guarded by the lobby's mutex.
  Party party_;
  bool is_guess_ = false;
  Budget::Evict evict_;
  std::optional<std::list<Place*>::iterator> taken_;
};

}  // namespace tensift::runtime
