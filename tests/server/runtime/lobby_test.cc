#include "server/runtime/lobby.h"

#include <map>
#include <string>
#include <utility>

#include "tests/refusal.h"

namespace tensift::runtime {
namespace {

// A call's name starts with a letter for its caller and a digit for its connection.
class LobbyTest : public testing::Test {
 protected:
  // What became of those that did not simply get a place.
  std::string Enter(std::initializer_list<std::string> names, bool is_guess = false) {
    for (const std::string& name : names) {
      const Party party{static_cast<uint64_t>(name[0]), static_cast<uint64_t>(name[1])};
      const auto evict = [this, name](const absl::Status&) { news += name + " evicted; "; };
      guests.erase(name);
      Lobby::Guest& guest = guests.try_emplace(name, lobby, party, evict).first->second;
      if (!guest.Enter(is_guess).ok()) news += name + " refused; ";
    }
    return std::exchange(news, "");
  }

  Lobby lobby{4, "calls"};
  std::string news;
  std::map<std::string, Lobby::Guest> guests;
};

TEST_F(LobbyTest, ALoneCallerFillsItAndThenGivesUpItsNewestUntilTheSharesAreEven) {
  EXPECT_EQ(Enter({"a1w", "a1x", "a2y", "a2z", "a1"}), "a1 refused; ");
  EXPECT_EQ(Enter({"b1x", "b2y", "b3z"}), "a2z evicted; a1x evicted; b3z refused; ");
  guests.erase("a1w");
  EXPECT_EQ(Enter({"b3z"}), "");
}

TEST_F(LobbyTest, NobodyLosesItsOnlyPlace) {
  EXPECT_EQ(Enter({"a1", "b1", "c1", "d1", "e1"}), "e1 refused; ");
}

TEST_F(LobbyTest, ACallThatIsKeptIsPassedOver) {
  EXPECT_EQ(Enter({"a1w", "a1x", "a1y", "a1z"}), "");
  guests.at("a1z").Keep();
  EXPECT_EQ(Enter({"a2"}), "a1y evicted; ");
}

TEST_F(LobbyTest, ACallOfUnknownCallerWaitsInTheDoorUntilThatIsKnown) {
  EXPECT_EQ(Enter({"a1", "a2", "a3", "a4"}), "");
  EXPECT_EQ(Enter({"a5", "a5 again", "a6"}, /*is_guess=*/true), "a5 again refused; ");
  EXPECT_THAT(guests.at("a5").SetCaller('a'), IsRefused(Reason::kOverloaded, "limit of 4 calls"));
  EXPECT_EQ(guests.at("a6").SetCaller('b'), absl::OkStatus());
  EXPECT_EQ(news, "a4 evicted; ");
}

TEST_F(LobbyTest, AWrongGuessTurnsNobodyAwayAndTheDoorIsNoPlaceToTake) {
  EXPECT_EQ(Enter({"a1w", "a1x", "a1y", "a1z", "a1 is b's"}, /*is_guess=*/true), "");
  EXPECT_EQ(Enter({"c1"}), "a1z evicted; ");
  EXPECT_EQ(guests.at("a1 is b's").SetCaller('b'), absl::OkStatus());
  EXPECT_EQ(news, "a1y evicted; ");
}

}  // namespace
}  // namespace tensift::runtime
