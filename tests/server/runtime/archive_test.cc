// Saves, deletes and expiries, which wait their turn on one thread.

#include <atomic>
#include <filesystem>
#include <thread>

#include "tests/refusal.h"
#include "tests/scratch_folder.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

class ArchiveTest : public testing::Test {
 protected:
  ArchiveTest() {
    EXPECT_TRUE(engine->Load(folder.path(), {}).ok());
    EXPECT_TRUE(Submit(*engine, Put({"t"}, Filled({1}, 1))).ok());
  }

  std::future<absl::StatusOr<Resident>> Save(StillWanted still_wanted = absl::OkStatus) {
    return Eventually<absl::StatusOr<Resident>>(
        [&](auto then) { engine->Save(key, std::move(still_wanted), std::move(then)); });
  }

  // Stops the engine without saving, and returns what the next one finds.
  absl::StatusOr<store::Entry> AfterACrash() {
    engine = nullptr;
    engine = Engine::Create({}).value();
    RETURN_IF_ERROR(engine->Load(folder.path(), {}));
    return engine->store().Find(key);
  }

  const store::Key key{"default", "t"};
  const ScratchFolder folder;
  std::unique_ptr<Engine> engine = Engine::Create({}).value();
};

TEST_F(ArchiveTest, ADeleteGivenUpBehindASaveSparesALaterPut) {
  std::promise<void> disk;
  auto saved = Save([done = disk.get_future().share()] {
    done.wait();
    return absl::OkStatus();
  });
  std::atomic<bool> given_up = false;
  auto deleted = Delete(*engine, key, [&] { return given_up ? CallerGone() : absl::OkStatus(); });
  given_up = true;
  const int64_t version = Submit(*engine, Put({"t"}, Filled({1}, 2))).value().residents[0].version;
  disk.set_value();

  EXPECT_TRUE(saved.get().ok());
  EXPECT_THAT(deleted.get().status(), IsRefused(Reason::kCancelled, ""));
  EXPECT_EQ(AfterACrash().value().version, version);
}

TEST_F(ArchiveTest, ASaveGivenUpWhileItWritesLeavesTheEarlierOne) {
  const int64_t version = Save().get().value().version;
  ASSERT_TRUE(Submit(*engine, Put({"t"}, Filled({1}, 2))).ok());
  int asked = 0;
  EXPECT_THAT(Save([&] { return ++asked == 1 ? absl::OkStatus() : CallerGone(); }).get().status(),
              IsRefused(Reason::kCancelled, ""));
  EXPECT_EQ(engine->store().Find(key).value().saved_version, version);
  EXPECT_EQ(AfterACrash().value().version, version);
}

TEST_F(ArchiveTest, ARenewalThatCommitsAfterTheOldExpiryKeepsTheSavedFile) {
  const int64_t version = Save().get().value().version;
  ASSERT_TRUE(Submit(*engine, Put({.name = "t", .ttl_millis = 2000}, Filled({1}, 2))).ok());
  const Program renew{
      .steps = {{op::Load{"t"}, "t"}, {op::Store{.name = "t", .value = {"t"}, .ttl_millis = 0}}}};
  const auto outlast_the_expiry = [&](const TensorMap&) {
    while (engine->store().Find(key).ok())
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    return absl::OkStatus();
  };
  EXPECT_EQ(Submit(*engine, renew, outlast_the_expiry).value().residents[0].saved_version, version);
  EXPECT_TRUE(engine->store().Expired().empty());
  EXPECT_EQ(AfterACrash().value().version, version);
}

}  // namespace
}  // namespace tensift::runtime
