// Callers beside a disk that is slow, full or failing.

#include <atomic>
#include <cerrno>
#include <chrono>
#include <future>
#include <thread>

#include "tests/server/durable/on_disk.h"

namespace tensift::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

template <class T>
bool StillWaits(const std::future<T>& future) {
  return future.wait_for(std::chrono::milliseconds(30)) == std::future_status::timeout;
}

class BadDisk : public OnDiskTest {
 protected:
  BadDisk() {
    EXPECT_THAT(Write({{"t", large}, {"s", small}, {"other", small}}), IsOk());
    EXPECT_THAT(journal().Tidy(), IsOk());
  }

  // Syncs of the files whose names end so now wait for `release`.
  void Stall(const std::string& ending) {
    disk.set_before_sync(
        [this, ending, released = release.get_future().share()](const std::string& name) {
          if (!name.ends_with(ending)) return 0;
          ++stalled;
          released.wait();
          return 0;
        });
  }
  void AwaitStall() const {
    while (stalled == 0) std::this_thread::yield();
  }

  std::future<absl::StatusOr<Response>> Begin(const Program& program) {
    const std::shared_ptr<Job> job = PlanJob(engine(), program).value();
    last_job = job;
    EXPECT_THAT(AdmitJob(*job).get(), IsOk());
    return RunJob(*job, program);
  }

  void TearDown() override { Stop(); }

  SimulatedDisk disk{folder.path()};
  std::promise<void> release;
  std::atomic<int> stalled = 0;
  std::weak_ptr<Job> last_job;  // No job may outlive its engine.
};

TEST_F(BadDisk, NoReplyShowsAWriteBeforeItsSync) {
  Stall("-wal");
  auto write = Begin(Storing({{"t", SetItem(t, {0}, 5)}}));
  AwaitStall();
  auto read = Begin(Asking(t[0]));
  ProgramBuilder shape_only;
  shape_only.OutputShape(t);
  auto shape = Begin(shape_only.Build().value());
  auto refusal = Begin(Asking(t[t[Slice{0, 1}] * 1000]));
  auto copy = Begin(Storing({{"copy", t + 0}}, {.transient = true}));
  while (!engine().store().Find(Named("copy")).ok()) std::this_thread::yield();
  auto read_of_copy = Begin(Asking(Load("copy")));
  auto deleted = Delete(engine(), Named("s"));

  EXPECT_THAT(Submit(engine(), Asking(Load("other"))), IsOk());
  for (const auto* reply : {&write, &read, &shape, &refusal, &copy, &read_of_copy})
    EXPECT_TRUE(StillWaits(*reply));
  EXPECT_TRUE(StillWaits(deleted));
  release.set_value();
  for (auto* reply : {&write, &read, &shape, &copy, &read_of_copy})
    EXPECT_THAT(reply->get(), IsOk());
  EXPECT_THAT(refusal.get(), IsRefused(Reason::kInvalidIndex, "5000"));
  EXPECT_THAT(deleted.get(), IsOk());
}

TEST_F(BadDisk, ACancelledReadWaitsForNoSyncAndAWriteThatHasLandedDoes) {
  Stall("-wal");
  const int64_t version = engine().store().Find(Named("t"))->version;
  auto write = Begin(Storing({{"t", SetItem(t, {0}, 5)}}));
  AwaitStall();
  while (engine().store().Find(Named("t"))->version == version) std::this_thread::yield();
  last_job.lock()->Cancel();
  auto read = Begin(Asking(t[0]));
  while (last_job.lock()->waits_for() != Wait::kDisk) std::this_thread::yield();
  last_job.lock()->Cancel();
  EXPECT_THAT(read.get(), IsRefused(Reason::kCancelled, ""));
  EXPECT_TRUE(StillWaits(write));
  release.set_value();
  EXPECT_THAT(write.get(), IsOk());
}

TEST_F(BadDisk, AFileStaysUntilTheCommitThatReplacesItIsSynced) {
  const std::string old = folder.Read(FileOf("t"));
  const store::Ticket before = journal().syncer().last();
  Stall("-wal");
  auto write = Begin(Storing({{"t", t + 1}}));
  while (journal().syncer().last() == before) std::this_thread::yield();
  journal().TakeTurn();  // The commit has handed its chores over once its turn has ended.
  auto chores = std::async(std::launch::async, [&] { return journal().FinishChores(); });
  EXPECT_TRUE(StillWaits(chores));
  EXPECT_EQ(folder.Read(FileOf("t")), old);
  release.set_value();
  EXPECT_THAT(chores.get(), IsOk());
  EXPECT_NE(folder.Read(FileOf("t")), old);
  EXPECT_THAT(write.get(), IsOk());
}

TEST_F(BadDisk, WritesToOneTensorShareASync) {
  ASSERT_THAT(Write({{"t", Filled({1}, 0)}}), IsOk());
  ASSERT_THAT(journal().Close(), IsOk());
  Stall("-wal");
  const store::Ticket first = journal().syncer().last();
  std::vector<std::future<absl::StatusOr<Response>>> writes(16);
  for (auto& write : writes) write = Begin(Storing({{"t", t + 1}}));
  while (journal().syncer().last() < first + 16) std::this_thread::yield();
  release.set_value();
  for (auto& write : writes) EXPECT_THAT(write.get(), IsOk());
  EXPECT_LE(stalled, 2);
  EXPECT_THAT(Read().at("t"), testing::EndsWith(Dump(Filled({1}, 16))));
}

TEST_F(BadDisk, QueriesAndOtherWritesGoOnWhileALargeWriteWaitsForItsFile) {
  const Expr big = Load("big");
  ASSERT_THAT(Write({{"big", Filled({4 * kPerMiB}, 0)}}), IsOk());
  Stall(".staged");
  auto write = Begin(Storing({{"big", big + 1}}));
  AwaitStall();
  for (const Expr& query : {big[0], CountNonzero(big)}) {
    EXPECT_EQ(Dump(Submit(engine(), Asking(query))->outputs.begin()->second), Dump(Filled({}, 0)));
  }
  EXPECT_THAT(Write({{"t", SetItem(t, {0}, 5)}}), IsOk());
  EXPECT_THAT(Remove("s"), IsOk());

  const Contents before = Read();
  last_job.lock()->Cancel();
  release.set_value();
  EXPECT_THAT(write.get(), IsRefused(Reason::kCancelled, ""));
  EXPECT_EQ(Read(), before);
  EXPECT_EQ(Restart(), before);
}

TEST_F(BadDisk, WritesAndDeletesGoOnDuringASave) {
  ASSERT_THAT(Write({{"t", SetItem(t, {0}, 5)}}), IsOk());
  const int64_t version = engine().store().Find(Named("t"))->version;
  Stall(".staged");
  auto saved = Save("t");
  AwaitStall();
  EXPECT_THAT(Write({{"t", SetItem(t, {1}, 6)}}), IsOk());
  EXPECT_THAT(Remove("s"), IsOk());
  release.set_value();
  EXPECT_EQ(saved.get()->saved_version, version);
  const Contents before = Read();
  EXPECT_EQ(Restart(), before);
}

TEST_F(BadDisk, ASaveDoesNotBringBackWhatIsDeletedMeanwhile) {
  ASSERT_THAT(Write({{"t", SetItem(t, {0}, 5)}}), IsOk());
  Stall(".staged");
  auto saved = Save("t");
  AwaitStall();
  EXPECT_THAT(Remove("t"), IsOk());
  release.set_value();
  EXPECT_THAT(saved.get(), IsRefused(Reason::kNotFound, ""));
  EXPECT_THAT(Restart(), ElementsAre(Key("other"), Key("s")));
}

TEST_F(BadDisk, AFoldLeavesATransientSuccessorOffTheDisk) {
  ASSERT_THAT(Write({{"t", SetItem(t, {0}, 5)}}), IsOk());
  Stall(".staged");
  store::Archive archive(engine().store(), engine().data_dir());
  auto folded =
      std::async(std::launch::async, [&] { return archive.Compact(Named("t"), absl::OkStatus); });
  AwaitStall();
  EXPECT_THAT(Write({{"t", large}}, {.transient = true}), IsOk());
  release.set_value();
  EXPECT_THAT(folded.get(), IsOk());
  EXPECT_THAT(Restart(), ElementsAre(Key("other"), Key("s")));
}

TEST_F(BadDisk, ASaveOrADeleteThatIsGivenUpChangesNothing) {
  ASSERT_THAT(Write({{"t", SetItem(t, {0}, 5)}}), IsOk());
  const Image before = ReadImage(folder.path());
  for (const char* name : {"t", "s"}) {
    int asked = 0;
    EXPECT_THAT(Save(name, [&] { return ++asked == 1 ? absl::OkStatus() : CallerGone(); }).get(),
                IsRefused(Reason::kCancelled, ""));
    EXPECT_THAT(Delete(engine(), Named(name), CallerGone).get(), IsRefused(Reason::kCancelled, ""));
  }
  EXPECT_TRUE(ReadImage(folder.path()) == before);
}

TEST_F(BadDisk, ExpiriesShareTheirSyncs) {
  std::map<std::string, Expr> many;
  for (int i = 0; i < 1000; ++i) many.emplace(absl::StrCat("x", i), Load("s"));
  ASSERT_THAT(Write(many, {.ttl = std::chrono::milliseconds(200)}), IsOk());
  release.set_value();
  disk.set_before_sync([this](const std::string&) { return ++stalled, 0; });
  while (journal().rows().All().size() > 3)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_LT(stalled, 50);
}

TEST_F(BadDisk, AFullOneTakesBackOnlyTheRoomThatAnExportHolds) {
  const auto take = [&](const std::string& prefix) {
    return store::Snapshot::Take(engine().store(), engine().data_dir(), Named(prefix)).value();
  };
  const auto spilled = take("t");
  const auto untouched = take("s");
  ASSERT_THAT(Write({{"t", t + 1}}), IsOk());
  ASSERT_THAT(journal().Tidy(), IsOk());
  disk.set_room(0);
  EXPECT_THAT(Write({{"big", Filled({kPerMiB}, 1)}}), IsRefused(Reason::kDiskFull, "No space"));
  EXPECT_THAT(spilled->Next(), IsRefused(Reason::kDiskFull, "a write needed the room"));
  EXPECT_THAT(untouched->Next(), IsOk());
}

TEST_F(BadDisk, AFullOneRefusesWritesAndServesReadsAndDeletes) {
  ASSERT_THAT(Write({{"big", Filled({kPerMiB}, 1)}}), IsOk());
  ASSERT_THAT(journal().Tidy(), IsOk());
  disk.set_room(0);
  const std::vector<std::string> files = folder.List();
  Contents before = Read();
  EXPECT_THAT(Write({{"t", t + 1}, {"s", Load("s") + 1}}),
              IsRefused(Reason::kDiskFull, "No space left"));
  EXPECT_EQ(Read(), before);
  EXPECT_EQ(folder.List(), files);

  // Small ones go on until the catalog is full too.
  absl::Status status;
  int stored = 0;
  while ((status = Write({{absl::StrCat("x", stored), Filled({60}, 1)}})).ok()) ++stored;
  EXPECT_THAT(status, IsRefused(Reason::kDiskFull, "No space left"));
  before = Read();
  EXPECT_EQ(before.size(), 4 + stored);
  EXPECT_EQ(Restart(), before);

  while (stored > 0) ASSERT_THAT(Remove(absl::StrCat("x", --stored)), IsOk());
  EXPECT_THAT(Remove("big"), IsOk());
  EXPECT_THAT(Write({{"t", t + 1}, {"s", Load("s") + 1}}), IsOk());
  before = Read();
  EXPECT_EQ(Restart(), before);
}

TEST_F(BadDisk, AFailedSyncOfAFileRefusesThatWriteAlone) {
  const Contents before = Read();
  disk.set_before_sync([](const std::string& name) { return name.ends_with(".staged") ? EIO : 0; });
  EXPECT_THAT(Write({{"t", t + 1}}), IsRefused(Reason::kStorageFailed, "Input/output error"));
  EXPECT_EQ(Read(), before);
  EXPECT_THAT(Write({{"t", SetItem(t, {0}, 5)}}), IsOk());
}

TEST_F(BadDisk, AFailedSyncOfTheLogLeavesThatWriteInDoubtAndRefusesTheNext) {
  disk.set_before_sync([](const std::string&) { return EIO; });
  EXPECT_THAT(Write({{"t", SetItem(t, {0}, 5)}}),
              IsRefused(Reason::kOutcomeUnknown, "Input/output error"));
  disk.set_before_sync(nullptr);
  EXPECT_THAT(Submit(engine(), Asking(t)), IsRefused(Reason::kStorageFailed, "restart the server"));
  EXPECT_THAT(Write({{"s", small}}), IsRefused(Reason::kStorageFailed, "takes no writes"));
  EXPECT_THAT(Remove("s"), IsRefused(Reason::kStorageFailed, "takes no writes"));
  EXPECT_THAT(Submit(engine(), Asking(Load("s"))), IsOk());
  EXPECT_THAT(engine().Info().data_dir_fault, HasSubstr("Input/output error"));
  EXPECT_EQ(Restart().size(), 3);
  EXPECT_THAT(Write({{"s", small}}), IsOk());
}

}  // namespace
}  // namespace tensift::runtime
