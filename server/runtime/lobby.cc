#include "server/runtime/lobby.h"

#include <utility>

#include "core/base/error.h"

namespace tensift::runtime {

absl::StatusOr<std::unique_ptr<Lobby::Place>> Lobby::Enter(Party party, bool is_guess,
                                                           Budget::Evict evict) {
  std::unique_ptr<Place> place(new Place(*this));
  Budget::Evict make_room;
  std::unique_lock lock(mutex_);
  if (std::ssize(taken_) >= places_) {
    if (is_guess) party.caller = GuessCaller(party);
    Place* const victim = ChooseVictim(party);
    if (victim == nullptr) {
      return Error(Reason::kOverloaded, "the server has its limit of ", places_, " ", limit_,
                   "; try again later");
    }
    make_room = std::exchange(victim->evict_, nullptr);
    Remove(*victim);
  }
  place->party_ = party;
  place->is_guess_ = is_guess;
  place->evict_ = std::move(evict);
  Add(*place);
  lock.unlock();
  if (make_room) {
    make_room(Error(Reason::kOverloaded, "the caller had more than its share of the server's ",
                    places_, " ", limit_, "; try again later"));
  }
  return place;
}

void Lobby::Add(Place& place) {
  place.taken_ = taken_.insert(taken_.begin(), &place);
  shares_.Add(place.party_, 1);
}

void Lobby::Remove(Place& place) {
  taken_.erase(*std::exchange(place.taken_, std::nullopt));
  shares_.Add(place.party_, -1);
}

uint64_t Lobby::GuessCaller(const Party& party) const {
  for (const Place* other : taken_) {
    if (other->party_.connection == party.connection && !other->is_guess_) {
      return other->party_.caller;
    }
  }
  return party.caller;
}

Lobby::Place* Lobby::ChooseVictim(const Party& asker) const {
  Place* victim = nullptr;
  for (Place* place : taken_) {
    const Party& party = place->party_;
    if (!place->evict_ || party == asker || (victim && party == victim->party_)) continue;
    if (victim && !shares_.HoldsMore(party, victim->party_)) continue;
    if (shares_.CanSpare(party, 1, asker, 1)) victim = place;
  }
  return victim;
}

Lobby::Place::~Place() {
  const std::lock_guard lock(lobby_.mutex_);
  if (taken_) lobby_.Remove(*this);
}

void Lobby::Place::SetCaller(uint64_t caller) {
  const std::lock_guard lock(lobby_.mutex_);
  is_guess_ = false;
  if (!taken_ || caller == party_.caller) return;
  lobby_.shares_.Add(party_, -1);
  party_.caller = caller;
  lobby_.shares_.Add(party_, 1);
}

void Lobby::Place::Keep() {
  const std::lock_guard lock(lobby_.mutex_);
  evict_ = nullptr;
}

}  // namespace tensift::runtime
