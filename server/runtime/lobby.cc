#include "server/runtime/lobby.h"

#include <utility>

#include "core/base/error.h"

namespace tensift::runtime {
namespace {

constexpr int kPlacesInDoor = 16;

}  // namespace

absl::Status Lobby::Admit(Guest& guest, Lock lock) {
  if (std::ssize(guests_) < places_) {
    Add(guest);
    return absl::OkStatus();
  }
  Guest* const victim = ChooseVictim(guest.party_);
  if (victim == nullptr) {
    return Error(Reason::kOverloaded, "the server has its limit of ", places_, " ", limit_,
                 "; try again later");
  }
  const Budget::Evict evict = std::exchange(victim->evict_, nullptr);
  Remove(*victim);
  Add(guest);
  lock.unlock();
  evict(Error(Reason::kOverloaded, "the caller had more than its share of the server's ", places_,
              " ", limit_, "; try again later"));
  return absl::OkStatus();
}

void Lobby::Add(Guest& guest) {
  guest.place_ = guests_.insert(guests_.begin(), &guest);
  shares_.Add(guest.party_, 1);
}

void Lobby::Remove(Guest& guest) {
  guests_.erase(*std::exchange(guest.place_, std::nullopt));
  shares_.Add(guest.party_, -1);
}

Lobby::Guest* Lobby::ChooseVictim(const Party& asker) const {
  Guest* victim = nullptr;
  for (Guest* guest : guests_) {
    const Party& party = guest->party_;
    if (!guest->evict_ || party == asker || (victim && party == victim->party_)) continue;
    if (victim && !shares_.HoldsMore(party, victim->party_)) continue;
    if (shares_.CanSpare(party, 1, asker, 1)) victim = guest;
  }
  return victim;
}

absl::Status Lobby::Guest::Enter(bool is_guess) {
  Lock lock(lobby_.mutex_);
  is_in_door_ = is_guess && std::ssize(lobby_.guests_) >= lobby_.places_ &&
                std::ssize(lobby_.in_door_) < kPlacesInDoor &&
                lobby_.in_door_.insert(party_.connection).second;
  return is_in_door_ ? absl::OkStatus() : lobby_.Admit(*this, std::move(lock));
}

absl::Status Lobby::Guest::SetCaller(uint64_t caller) {
  Lock lock(lobby_.mutex_);
  const Party guessed = std::exchange(party_, {caller, party_.connection});
  if (LeaveDoor()) return lobby_.Admit(*this, std::move(lock));
  if (place_ && guessed != party_) {
    lobby_.shares_.Add(guessed, -1);
    lobby_.shares_.Add(party_, 1);
  }
  return absl::OkStatus();
}

void Lobby::Guest::Keep() {
  const std::lock_guard lock(lobby_.mutex_);
  evict_ = nullptr;
}

void Lobby::Guest::Leave() {
  const std::lock_guard lock(lobby_.mutex_);
  if (!LeaveDoor() && place_) lobby_.Remove(*this);
}

// Returns whether it stood there. Needs the lobby's mutex.
bool Lobby::Guest::LeaveDoor() {
  return std::exchange(is_in_door_, false) && lobby_.in_door_.erase(party_.connection) > 0;
}

}  // namespace tensift::runtime
