#include "server/store/locks.h"

#include <memory>

#include "gmock/gmock.h"

namespace tensift::store {
namespace {

class LocksTest : public testing::Test {
 protected:
  // Lower-case letters are names to read, and capitals the same names to write.
  std::unique_ptr<Claim> Request(const std::string& letters) {
    std::map<Key, Access> names;
    for (const char c : letters) {
      names[{"space", std::string(1, c | 0x20)}] = c < 'a' ? Access::kWrite : Access::kRead;
    }
    auto claim = std::make_unique<Claim>(locks, names);
    const auto note = [this, letters] { granted += letters + " "; };
    if (claim->Request(note)) note();
    return claim;
  }

  Locks locks;
  std::string granted;
};

TEST_F(LocksTest, ReadersShareButDoNotPassAWaitingWriter) {
  auto first = Request("a");
  auto second = Request("ab");
  auto writer = Request("A");
  auto late = Request("ac");
  EXPECT_EQ(granted, "a ab ");
  first = nullptr;
  second = nullptr;
  EXPECT_EQ(granted, "a ab A ");
  writer = nullptr;
  EXPECT_EQ(granted, "a ab A ac ");
}

TEST_F(LocksTest, AClaimWaitsForAllItsNames) {
  auto a = Request("A");
  auto b = Request("B");
  auto both = Request("BA");
  a = nullptr;
  EXPECT_EQ(granted, "A B ");
  b = nullptr;
  EXPECT_EQ(granted, "A B BA ");
}

}  // namespace
}  // namespace tensift::store
