// Appends to a resident tensor that leaves no room for a copy, beside other requests.

#include <numeric>
#include <thread>

#include "tests/refusal.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

// The int64s from `first` on.
Tensor Counting(int64_t first, int64_t size) {
  const Tensor tensor = Filled({size}, 0);
  std::iota(tensor.elements<int64_t>().begin(), tensor.elements<int64_t>().end(), first);
  return tensor;
}

bool Counts(const Tensor& tensor, int64_t size) {
  return std::ranges::equal(tensor.elements<int64_t>(), Counting(0, size).elements<int64_t>());
}

class AppendTest : public testing::Test {
 protected:
  AppendTest() { EXPECT_THAT(Submit(*engine, Put({"t"}, Counting(0, size))), IsOk()); }

  absl::StatusOr<Reply> Grow(int64_t rows, Job::BeforeCommit check = nullptr) {
    ASSIGN_OR_RETURN(Reply reply,
                     Submit(*engine, Appending({{"t", Counting(size, rows)}}), std::move(check)));
    EXPECT_EQ(reply.appended["t"], (RowRange{size, size + rows}));
    size += rows;
    return reply;
  }

  static Program Fetching(const std::string& name) { return {.steps = {{op::Load{name}}}}; }
  Tensor Fetch(const std::string& name) {
    return Submit(*engine, Fetching(name)).value().outputs.at("result");
  }

  std::unique_ptr<Engine> engine =
      Engine::Create({.workers = 2, .memory_limit = 40 * kMiB, .store_limit = 32 * kMiB}).value();
  int64_t size = 22 * kPerMiB;
};

TEST_F(AppendTest, TakesMemoryForTheNewRowsAlone) {
  for (const int64_t rows : {int64_t{1}, kPerMiB, int64_t{0}, 3 * kPerMiB + 5, 2 * kPerMiB}) {
    const absl::StatusOr<Reply> reply = Grow(rows);
    ASSERT_THAT(reply, IsOk());
    EXPECT_LE(reply->stats.peak_bytes, 2 * 8 * rows + 3 * kMiB);
    EXPECT_EQ(HostBytesUsed(*engine), Footprint(8 * size));
  }
  EXPECT_TRUE(Counts(Fetch("t"), size));
  EXPECT_THAT(Delete(*engine, {"default", "t"}).get(), IsOk());
  EXPECT_EQ(HostBytesUsed(*engine), 0);
}

TEST_F(AppendTest, GrowsFromNothing) {
  size = 0;
  ASSERT_THAT(Submit(*engine, Put({"t"}, Counting(0, 0))), IsOk());
  for (int64_t rows = 1; size < 20 * kPerMiB; rows += rows / 4 + 1) ASSERT_THAT(Grow(rows), IsOk());
  EXPECT_EQ(HostBytesUsed(*engine), Footprint(8 * size));
  EXPECT_TRUE(Counts(Fetch("t"), size));
}

TEST_F(AppendTest, ThatIsRefusedLeavesTheTensorAndItsMemory) {
  const int64_t used = HostBytesUsed(*engine);
  EXPECT_THAT(Grow(11 * kPerMiB), IsRefused(Reason::kStoreFull, "needs 11 MiB more"));
  EXPECT_THAT(Grow(3 * kPerMiB, [](const TensorMap&) { return CallerGone(); }),
              IsRefused(Reason::kCancelled, "gone"));
  EXPECT_EQ(HostBytesUsed(*engine), used);
  EXPECT_TRUE(Counts(Fetch("t"), size));
}

TEST_F(AppendTest, LeavesAStreamingReplyItsVersion) {
  const int64_t before = size;
  Response unread = Respond(*engine, Fetching("t")).value();
  Response being_read = Respond(*engine, Fetching("t")).value();
  std::jthread reader(
      [&] { EXPECT_TRUE(Counts(Download(std::move(being_read)).outputs.at("result"), before)); });
  for (int turn = 0; turn < 4; ++turn) ASSERT_THAT(Grow(2 * kPerMiB), IsOk());
  ProgramBuilder clear;
  clear.Store("t", SetItem(Load("t"), {before - 1}, 0));
  ASSERT_THAT(Submit(*engine, clear.Build().value()), IsOk());
  EXPECT_TRUE(Counts(Download(std::move(unread)).outputs.at("result"), before));
}

TEST_F(AppendTest, AndTheRequestsOtherWritesReadTheTensorsAsTheyWere) {
  ASSERT_THAT(Submit(*engine, Put({"u"}, Counting(size, 3 * kPerMiB))), IsOk());
  ProgramBuilder builder;
  builder.Append("t", Load("u"));
  builder.Store("u", Load("u") - Load("t")[Slice{-1, {}}] - 1);
  const std::string old = builder.Output(Load("t"));
  const absl::StatusOr<Reply> reply = Submit(*engine, builder.Build().value());
  ASSERT_THAT(reply, IsOk());
  EXPECT_TRUE(Counts(reply->outputs.at(old), size));
  EXPECT_TRUE(Counts(Fetch("t"), size + 3 * kPerMiB));
  EXPECT_TRUE(Counts(Fetch("u"), 3 * kPerMiB));
}

}  // namespace
}  // namespace tensift::runtime
