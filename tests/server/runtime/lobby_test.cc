#include "server/runtime/lobby.h"

#include <map>
#include <memory>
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
      auto place = lobby.Enter(party, is_guess,
                               [this, name](const absl::Status&) { news += name + " evicted; "; });
      if (!place.ok()) news += name + " refused; ";
      places[name] = std::move(place).value_or(nullptr);
    }
    return std::exchange(news, "");
  }

  Lobby lobby{4, "calls"};
  std::string news;
  std::map<std::string, std::unique_ptr<Lobby::Place>> places;
};

TEST_F(LobbyTest, ALoneCallerFillsItAndThenGivesUpItsNewestUntilTheSharesAreEven) {
  EXPECT_EQ(Enter({"a1w", "a1x", "a2y", "a2z", "a1"}), "a1 refused; ");
  EXPECT_EQ(Enter({"b1x", "b2y", "b3z"}), "a2z evicted; a1x evicted; b3z refused; ");
  places.erase("a1w");
  EXPECT_EQ(Enter({"b3z"}), "");
}

TEST_F(LobbyTest, NobodyLosesItsOnlyPlace) {
  EXPECT_EQ(Enter({"a1", "b1", "c1", "d1", "e1"}), "e1 refused; ");
}

TEST_F(LobbyTest, ACallThatIsKeptIsPassedOver) {
  EXPECT_EQ(Enter({"a1w", "a1x", "a1y", "a1z"}), "");
  places["a1z"]->Keep();
  EXPECT_EQ(Enter({"a2"}), "a1y evicted; ");
}

TEST_F(LobbyTest, ACallOfUnknownCallerIsTakenForThatOfItsConnection) {
  EXPECT_EQ(Enter({"?1w", "?2x", "?3y", "?4z"}, /*is_guess=*/true), "");
  for (auto& [name, place] : places) place->SetCaller('a');
  EXPECT_EQ(Enter({"?1", "?5"}, /*is_guess=*/true), "?1 refused; ?4z evicted; ");
}

}  // namespace
}  // namespace tensift::runtime
