// Snapshots of a store that leaves no room for a copy, beside writers.

#include <atomic>
#include <cstdlib>
#include <future>
#include <numeric>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "tests/refusal.h"
#include "tests/scratch_folder.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

class SnapshotTest : public testing::Test {
 protected:
  static constexpr int64_t kSize = 8 * kPerMiB;

  SnapshotTest() {
    setenv("TMPDIR", scratch.path().c_str(), /*overwrite=*/1);
    for (const char* name : {"a", "b", "c"}) {
      EXPECT_THAT(Submit(*engine, Put({name}, Filled({kSize}, 1))), IsOk());
    }
  }
  ~SnapshotTest() override { setenv("TMPDIR", scratch.path().parent_path().c_str(), 1); }

  absl::Status Change(const std::map<std::string, Expr>& stores) {
    ProgramBuilder builder;
    for (const auto& [name, value] : stores) builder.Store(name, value);
    return Submit(*engine, builder.Build().value()).status();
  }

  absl::StatusOr<Exporter::Snapshot> Take(const std::string& prefix = "") {
    return Eventually<absl::StatusOr<Exporter::Snapshot>>(
               [&](auto then) { engine->exporter().Take({"default", prefix}, std::move(then)); })
        .get();
  }

  // Of the elements that are left to read, by name.
  static std::map<std::string, int64_t> Sums(store::Snapshot& snapshot) {
    std::map<std::string, int64_t> sums;
    while (!snapshot.done()) {
      const auto [name, bytes] = snapshot.Next().value();
      sums[name] += std::reduce(bytes.data<int64_t>(), bytes.data<int64_t>(bytes.size() / 8));
    }
    return sums;
  }

  const ScratchFolder scratch;
  std::unique_ptr<Engine> engine =
      Engine::Create({.workers = 2, .memory_limit = 34 * kMiB, .store_limit = 26 * kMiB}).value();
};

TEST_F(SnapshotTest, ShowsNoLaterWriteAndCostsWritersNoMemory) {
  const Exporter::Snapshot snapshot = Take().value();
  ASSERT_THAT(snapshot->Next(), IsOk());
  EXPECT_THAT(Change({{"a", Load("a") + 1}, {"b", SetItem(Load("b"), {-1}, 0)}}), IsOk());
  EXPECT_THAT(Submit(*engine, Appending({{"c", Filled({kPerMiB}, 5)}})), IsOk());
  EXPECT_THAT(Change({{"c", Load("c") * 3}}), IsOk());
  EXPECT_EQ(HostBytesUsed(*engine), 25 * kMiB);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
  EXPECT_THAT(Sums(*snapshot),
              ElementsAre(Pair("a", kSize - kPerMiB), Pair("b", kSize), Pair("c", kSize)));
}

TEST_F(SnapshotTest, LetsGoOfTheTensorsThatAreReplaced) {
  const Exporter::Snapshot snapshot = Take().value();
  EXPECT_THAT(Delete(*engine, {"default", "a"}).get(), IsOk());
  // Each of these but the first waits for the memory of one that went before.
  for (const char* name : {"a", "b", "c"}) {
    EXPECT_THAT(Submit(*engine, Put({name}, Filled({kSize}, 2))), IsOk());
  }
  EXPECT_THAT(Sums(*snapshot), ElementsAre(Pair("a", kSize), Pair("b", kSize), Pair("c", kSize)));
}

TEST_F(SnapshotTest, FailsInsteadOfAWriterIfItCannotSpill) {
  setenv("TMPDIR", (scratch.path() / "missing").c_str(), /*overwrite=*/1);
  const Exporter::Snapshot snapshot = Take().value();
  EXPECT_THAT(Change({{"b", Load("b") + 1}}), IsOk());
  EXPECT_THAT(snapshot->Next(), IsRefused(Reason::kStorageFailed, "missing"));
  EXPECT_THAT(Sums(*Take("b").value()), ElementsAre(Pair("b", 2 * kSize)));
}

TEST_F(SnapshotTest, WaitsForACommitThatHasBegunAndKeepsNoOtherWaiting) {
  std::promise<void> begun;
  std::promise<void> resume;
  ProgramBuilder both;
  both.Store("a", Load("a") + 1);
  both.Store("new", Filled({1}, 7));
  std::future<absl::StatusOr<Reply>> write = std::async(std::launch::async, [&] {
    return Submit(*engine, both.Build().value(), [&](const TensorMap&) {
      begun.set_value();
      resume.get_future().wait();
      return absl::OkStatus();
    });
  });
  begun.get_future().wait();
  std::future<absl::StatusOr<Exporter::Snapshot>> taken =
      std::async(std::launch::async, [&] { return Take(); });
  EXPECT_EQ(taken.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  EXPECT_THAT(Change({{"b", Load("b") * 1}}), IsOk());
  resume.set_value();
  EXPECT_THAT(write.get(), IsOk());
  EXPECT_THAT(Sums(*taken.get().value()), ElementsAre(Pair("a", 2 * kSize), Pair("b", kSize),
                                                      Pair("c", kSize), Pair("new", 7)));
}

TEST_F(SnapshotTest, IsOfOneMomentAlsoWhileNamesAreMade) {
  std::atomic<bool> is_over = false;
  std::jthread writer([&] {
    const Expr a = Load("a");
    for (int turn = 0; !is_over; ++turn) {
      const std::string made = absl::StrCat("made/", turn);
      EXPECT_THAT(Change({{"a", SetItem(a, {-1}, a[-1] - 1)}, {made, Filled({1}, 1)}}), IsOk());
      EXPECT_THAT(Change({{"a", SetItem(a, {0}, a[0] - 1)}, {made, Load(made) + 1}}), IsOk());
      EXPECT_THAT(Change({{"a", SetItem(a, {1}, a[1] + 2)}, {made, Load(made) - 2}}), IsOk());
      EXPECT_THAT(Delete(*engine, {"default", made}).get(), IsOk());
    }
  });
  const absl::Cleanup end = [&] { is_over = true; };
  for (int turn = 0; turn < 20; ++turn) {
    int64_t total = 0;
    for (const auto& [name, sum] : Sums(*Take().value())) total += sum;
    ASSERT_EQ(total, 3 * kSize);
  }
}

}  // namespace
}  // namespace tensift::runtime
