// Writes to a resident tensor that leaves no room for a copy, beside other requests.

#include <algorithm>
#include <numeric>
#include <span>
#include <thread>

#include "core/program/expression.h"
#include "core/program/program_builder.h"
#include "tests/refusal.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

using ::testing::Each;

constexpr int64_t kRows = 6 * kPerMiB;  // Of four columns: 24 MiB.

Program Writing(const std::map<std::string, Expr>& stores, const std::vector<Expr>& outputs = {}) {
  ProgramBuilder builder;
  for (const auto& [name, value] : stores) builder.Store(name, value);
  for (const Expr& output : outputs) builder.Output(output);
  return builder.Build().value();
}

Program Query(const Expr& value) { return Writing({}, {value}); }

Tensor Only(const Reply& reply) { return reply.outputs.begin()->second; }

class PatchesTest : public testing::Test {
 protected:
  PatchesTest() {
    std::iota(model.begin(), model.end(), 0);
    const Tensor tensor = Filled({kRows, 4}, 0);
    std::ranges::copy(model, tensor.elements<int64_t>().begin());
    EXPECT_THAT(Submit(*engine, Put({"t"}, tensor)), IsOk());
  }

  bool Holds(const Tensor& tensor, size_t from = 0) const {
    return std::ranges::equal(tensor.elements<int64_t>(), std::span(model).subspan(from));
  }
  bool IsAsModelled() { return Holds(Only(Submit(*engine, Query(t)).value())); }

  std::unique_ptr<Engine> engine =
      Engine::Create({.workers = 2, .memory_limit = 32 * kMiB, .store_limit = 30 * kMiB}).value();
  const Expr t = Load("t");
  std::vector<int64_t> model = std::vector<int64_t>(4 * kRows);
};

TEST_F(PatchesTest, WritesGoInPlaceInAnyOrderEachSeeingTheLast) {
  const Index<Expr> column = {Slice{}, 2};
  std::string order = "acmz";
  for (int round = 0; round < 24; ++round, std::ranges::next_permutation(order)) {
    if (round % 5 != 0) continue;
    Expr x = t;
    for (const char write : order) {
      const Expr mask = x > 1000 * (round + 1);
      if (write == 'a') x += 1;
      if (write == 'c') x = SetItem(x, column, x[column] * 2);
      if (write == 'm') x = SetItem(x, {mask}, x[mask] + 3);
      if (write == 'z') x = SetItem(x, {Abs(x) < 500 * round}, 7);
      for (size_t i = 0; i < model.size(); ++i) {
        int64_t& element = model[i];
        if (write == 'a') element += 1;
        if (write == 'c' && i % 4 == 2) element *= 2;
        if (write == 'm' && element > 1000 * (round + 1)) element += 3;
        if (write == 'z' && element < 500 * round) element = 7;
      }
    }
    const absl::StatusOr<Reply> reply = Submit(*engine, Writing({{"t", x}}));
    ASSERT_THAT(reply, IsOk()) << order;
    EXPECT_LT(reply->stats.peak_bytes, 2 * kMiB) << order;
    ASSERT_TRUE(IsAsModelled()) << order;
  }
}

TEST_F(PatchesTest, AMaskThatIsSpelledTwiceIsOneMask) {
  const Program program = Writing({{"t", SetItem(t, {Load("t") > 5}, t[Load("t") > 5] + 1)}});
  EXPECT_LT(Submit(*engine, program).value().stats.peak_bytes, 2 * kMiB);
  for (int64_t& element : model) element += element > 5;
  EXPECT_TRUE(IsAsModelled());
}

TEST_F(PatchesTest, SomeColumnsLessARowAreReadWithNoCopy) {
  const Index<Expr> columns = {Slice{}, Slice{3, 0, -1}};
  const Expr moved = SetItem(t, columns, t[columns] - t[1][Slice{0, 3}]);
  EXPECT_LT(Submit(*engine, Writing({{"t", moved * 2}})).value().stats.peak_bytes, 2 * kMiB);
  for (size_t i = 0; i < model.size(); ++i) model[i] = 2 * (model[i] - (i % 4 ? 7 - i % 4 : 0));
  EXPECT_TRUE(IsAsModelled());
}

TEST_F(PatchesTest, ALaterStepReadsAWriteToEveryThirdRow) {
  ASSERT_THAT(Submit(*engine, Writing({{"t", SetItem(t, {Slice{1, {}, 3}}, 5) * 2}})), IsOk());
  for (size_t i = 0; i < model.size(); ++i) model[i] = 2 * (i / 4 % 3 == 1 ? 5 : model[i]);
  EXPECT_TRUE(IsAsModelled());
}

TEST_F(PatchesTest, WhatAWriteReadsIsAsItWasBeforeAnyWrite) {
  ASSERT_THAT(Submit(*engine, Put({"u"}, Filled({4}, 5))), IsOk());
  const Expr u = Load("u");
  const Expr swapped = SetItem(SetItem(t, {0}, t[1]), {1}, t[0]);
  const Reply reply =
      Submit(*engine, Writing({{"t", SetItem(swapped, {2}, u)}, {"u", u + t[2]}}, {t[2]})).value();
  EXPECT_THAT(Only(reply).elements<int64_t>(), testing::ElementsAre(8, 9, 10, 11));
  std::swap_ranges(model.begin(), model.begin() + 4, model.begin() + 4);
  std::fill_n(model.begin() + 8, 4, 5);
  EXPECT_TRUE(IsAsModelled());
  const Reply after = Submit(*engine, Query(u)).value();
  EXPECT_THAT(Only(after).elements<int64_t>(), testing::ElementsAre(13, 14, 15, 16));
}

TEST_F(PatchesTest, ARowIsCopiedWhereEveryRowReadsIt) {
  ASSERT_THAT(Submit(*engine, Writing({{"t", t - t[1]}})), IsOk());
  for (size_t i = 0; i < model.size(); ++i) model[i] -= 4 + i % 4;
  EXPECT_TRUE(IsAsModelled());
}

TEST_F(PatchesTest, AnIndexThatRepeatsALongRowWritesItOnce) {
  const Expr rows = Reshape(t, {2, -1});
  const Expr values = Reshape(Nonzero(Full({1 << 16}, true)), {-1, 1});
  const Program program = Writing({{"t", SetItem(rows, {Full({1 << 16}, 1)}, values)}});
  ASSERT_THAT(Submit(*engine, program), IsOk());
  std::fill(model.begin() + 2 * kRows, model.end(), (1 << 16) - 1);
  EXPECT_TRUE(IsAsModelled());
}

TEST_F(PatchesTest, ASlowReaderCostsAWriteThePiecesThatItChanges) {
  Response slow = Respond(*engine, Query(t[Slice{1}])).value();
  const int64_t before = HostBytesUsed(*engine);
  const Expr ends = Reshape(Nonzero(Full({2}, true)), {2}) * -1;
  for (const Expr& value : {SetItem(t, {kRows / 2, 0}, -1), SetItem(t, {ends}, -2),
                            SetItem(t, {t == 3 * kPerMiB + 9}, -3), SetItem(t, {kRows / 2}, -4)}) {
    ASSERT_THAT(Submit(*engine, Writing({{"t", value}})), IsOk());
  }
  EXPECT_EQ(HostBytesUsed(*engine) - before, 4 * kMiB);
  EXPECT_TRUE(Holds(Only(Download(std::move(slow))), 4));
  EXPECT_EQ(HostBytesUsed(*engine), 24 * kMiB);
}

TEST_F(PatchesTest, AWriteWithNoRoomForThosePiecesMayBeRetriedOnceTheyAreSent) {
  Response slow = Respond(*engine, Query(t)).value();
  const Program add = Writing({{"t", t + 1}});
  EXPECT_THAT(Submit(*engine, add), IsRefused(Reason::kOverloaded, "still reading"));
  store::Pin& pin = *slow.pinned.outputs.begin()->second;
  for (int piece = 0; piece < 20; ++piece) ASSERT_THAT(slow.pinned.Next(pin), IsOk());
  EXPECT_THAT(Submit(*engine, add), IsOk());
  EXPECT_EQ(*slow.pinned.Next(pin).value().data<int64_t>(), 20 * kPerMiB);
}

TEST_F(PatchesTest, DownloadsBesideWritesNeverTear) {
  ASSERT_THAT(Submit(*engine, Writing({{"t", t * 0}})), IsOk());
  const Expr ends = Reshape(Nonzero(Full({2}, true)), {2}) * -1;
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      ASSERT_THAT(Submit(*engine, Writing({{"t", SetItem(t, {ends}, t[ends] + 1)}})), IsOk());
    }
  });
  for (int round = 0; round < 10; ++round) {
    const Tensor seen = Only(Submit(*engine, Query(t)).value());
    ASSERT_EQ(seen.elements<int64_t>().front(), seen.elements<int64_t>().back());
  }
}

TEST_F(PatchesTest, AReplyFromANewTensorIsSafeFromLaterWrites) {
  ASSERT_THAT(Delete(*engine, {"default", "t"}).get(), IsOk());
  Program put = Put({"t"}, Filled({5 * kPerMiB}, 1));
  put.outputs = {{"x"}};
  Response slow = Respond(*engine, put).value();
  ASSERT_THAT(Submit(*engine, Writing({{"t", SetItem(t, {-1}, 9)}})), IsOk());
  const Tensor sent = Only(Download(std::move(slow)));
  EXPECT_THAT(sent.elements<int64_t>(), Each(1));
}

TEST_F(PatchesTest, AReplyFromAKeptValueIsSafeOnceThatIsReleased) {
  ASSERT_THAT(Delete(*engine, {"default", "t"}).get(), IsOk());
  Program put = Put({"t"}, Filled({5 * kPerMiB}, 1));
  put.outputs = {{.name = "x", .keep = Keep::kAlways}};
  const std::string id = Submit(*engine, put).value().kept.at("x").id;
  Response slow = Respond(*engine, {.steps = {{op::Recall{id}}}}).value();
  engine->leases().Release("default", id);
  EXPECT_LT(Submit(*engine, Writing({{"t", SetItem(t, {-1}, 9)}})).value().stats.peak_bytes,
            2 * kMiB);
  const Tensor sent = Only(Download(std::move(slow)));
  EXPECT_THAT(sent.elements<int64_t>(), Each(1));
}

TEST_F(PatchesTest, AQueryThatIsShortOfMemoryWaitsItsTurnOrUntilItIsCancelled) {
  auto holder = PlanJob(*engine, Put({"u"}, Filled({5 * kPerMiB}, 0))).value();
  ASSERT_THAT(AdmitJob(*holder).get(), IsOk());
  Budget& budget = engine->devices()[0]->budget();
  const auto start = [&](const Program& program, int64_t place) {
    const std::shared_ptr<Job> job = PlanJob(*engine, program).value();
    EXPECT_THAT(AdmitJob(*job).get(), IsOk());
    auto response = RunJob(*job, program);
    while (budget.waiting() < place) std::this_thread::yield();
    return std::pair(job, std::move(response));
  };
  const Program query = Query(t[t >= Expr(Filled({}, 20 * kPerMiB))]);
  auto [leaver, left] = start(query, 1);
  leaver->Cancel();
  EXPECT_THAT(left.get(), IsRefused(Reason::kCancelled, ""));

  auto [stayer, stayed] = start(query, 1);
  EXPECT_THAT(Submit(*engine, Writing({{"t", SetItem(t, {0}, 0)}})), IsOk()) << "it holds no claim";
  holder = nullptr;
  EXPECT_TRUE(Holds(Only(stayed.get().value().reply), 20 * kPerMiB));
}

TEST_F(PatchesTest, ATensorThatGrowsAfterItsForecastIsNotWorkedOnByTheExpressWorker) {
  const auto worker_of = [&](const std::shared_ptr<Job>& job, const Program& program) {
    std::thread::id worker;
    EXPECT_THAT(AdmitJob(*job).get(), IsOk());
    const auto note = [&](const TensorMap&) {
      worker = std::this_thread::get_id();
      return absl::OkStatus();
    };
    EXPECT_THAT(RunJob(*job, program, note).get(), IsOk());
    return worker;
  };
  ASSERT_THAT(Submit(*engine, Put({"u"}, Filled({1}, 0))), IsOk());
  const Program add = Writing({{"u", Load("u") + 1}});
  const std::shared_ptr<Job> job = PlanJob(*engine, add).value();
  ASSERT_THAT(Submit(*engine, Put({"u"}, Filled({4 * kPerMiB}, 0))), IsOk());

  std::promise<std::thread::id> express;
  std::function<void(int)> find = [&](int worker) {
    if (worker == 0) return express.set_value(std::this_thread::get_id());
    engine->devices()[0]->workers().Submit(Workers::Lane::kExpress, find);
  };
  find(-1);
  const std::thread::id express_worker = express.get_future().get();
  EXPECT_NE(worker_of(job, add), express_worker);
}

}  // namespace
}  // namespace tensift::runtime
