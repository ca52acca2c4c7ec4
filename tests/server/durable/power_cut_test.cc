// Cuts the power at every write and sync of a workload, and starts a server on what is left.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "tests/server/durable/on_disk.h"

namespace tensift::runtime {
namespace {

using Request = std::function<absl::Status(OnDisk&)>;

Request Writes(const std::map<std::string, Expr>& stores, StoreOptions options = {}) {
  return [=](OnDisk& server) { return server.Write(stores, options); };
}
Request Appends(const std::map<std::string, Expr>& appends) {
  return [=](OnDisk& server) { return Submit(server.engine(), Appending(appends)).status(); };
}
Request Saves(const std::string& name) {
  return [=](OnDisk& server) { return server.Save(name).get().status(); };
}
Request Removes(const std::string& name) {
  return [=](OnDisk& server) { return server.Remove(name); };
}

// Moves `amount` from a row of one tensor to that of another.
Request Transfer(const std::string& from, const std::string& to, int amount) {
  return Writes({{from, SetItem(Load(from), {0}, Load(from)[0] - amount)},
                 {to, SetItem(Load(to), {0}, Load(to)[0] + amount)}});
}

absl::Status AwaitFolds(OnDisk& server) {
  while (server.journal().Overgrown()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return server.journal().Tidy();
}

std::vector<Request> MixedWorkload() {
  const Expr a = Load("a");
  const Tensor small = Filled({4}, 7);
  const Tensor large = NoiseTensor(DType::kInt64, {100});
  return {
      Writes({{"a", large}, {"s", small}}),
      Transfer("a", "s", 5),
      Writes({{"a", SetItem(a, {Slice{1, {}}}, a[Slice{1, {}}] * 3)}}),  // A patch in a file.
      Transfer("s", "a", 2),
      AwaitFolds,
      Writes({{"b", a + 1}, {"a", SetItem(a, {a > 0}, 0)}}),
      Transfer("a", "b", 9),
      Saves("a"),
      Writes({{"s", Load("s")}}, {.ttl = std::chrono::hours(1)}),
      Saves("s"),
      Writes({{"s", small}}),
      Removes("b"),
      Writes({{"c", small}}),
      Writes({{"a", a + 1}}),
      Writes({{"a", small}}, {.transient = true}),
      Writes({{"a", large}}),
      Removes("c"),
      Removes("s"),
      Writes({{"s", small}}),
      AwaitFolds,
  };
}

class PowerCut : public testing::Test {
 protected:
  struct Cut {
    Moment moment;
    size_t answered;  // Requests. The next may have been under way.
  };

  // Starts on `image`, and notes each moment and each state.
  void Run(const Image& image, const std::vector<Request>& workload,
           const SimulatedDisk::BeforeSync& before_sync = nullptr) {
    OnDisk server(OnDisk::kTiny);
    WriteImage(image, server.folder.path());
    SimulatedDisk disk(server.folder.path());
    disk.set_before_sync(before_sync);
    std::atomic<size_t> answered = 0;
    disk.ForEachMoment([&](const Moment& moment) { cuts.push_back({moment, answered}); });
    states = {server.Restart()};
    for (const Request& request : workload) {
      EXPECT_THAT(request(server), IsOk()) << answered;
      ++answered;
      disk.Mark();
      states.push_back(server.Read());
    }
    EXPECT_EQ(server.TakeWarnings(), "");
    server.Stop();
  }

  // Describes the first restart that finds a state which it should not, or has to warn.
  std::string FirstLoss() {
    OnDisk server(OnDisk::kTiny);
    std::vector<Image> tried;
    for (unsigned i = 0; i < cuts.size(); ++i) {
      const auto& [moment, answered] = cuts[i];
      if (i > 0 && answered != cuts[i - 1].answered) tried.clear();
      for (const auto [sectors, names] : {std::pair(0., 0.), {1, 0}, {0, 1}, {1, 1}, {.5, .5}}) {
        Image image = moment.AfterPowerCut(sectors, names, i);
        if (std::ranges::count(tried, image) > 0) continue;
        server.Stop();
        WriteImage(tried.emplace_back(std::move(image)), server.folder.path());
        ++restarts;
        const absl::Status started = server.Start();
        const Contents found = server.Read();
        const std::string warnings = server.TakeWarnings();
        const bool is_right = found == states[answered] ||
                              (answered + 1 < states.size() && found == states[answered + 1]);
        if (started.ok() && is_right && warnings.empty()) continue;
        return absl::StrCat("cut ", i, " after ", answered, " answers, with chances ", sectors,
                            " and ", names, ": ", started.ToString(), " ",
                            testing::PrintToString(found), warnings);
      }
    }
    return "";
  }

  std::vector<Cut> cuts;
  std::vector<Contents> states;  // Before the first request, and after each.
  int restarts = 0;
};

TEST_F(PowerCut, LosesNoAnsweredRequestAndSplitsNone) {
  Run({}, MixedWorkload());
  EXPECT_EQ(FirstLoss(), "");
  EXPECT_GT(cuts.size(), 300);
  RecordProperty("cuts", static_cast<int>(cuts.size()));
  RecordProperty("restarts", restarts);
}

TEST_F(PowerCut, LosesNoAppendedRowAndSplitsNone) {
  const Expr a = Load("a");
  const auto rows = [](int64_t count) { return NoiseTensor(DType::kInt64, {count, 2}); };
  Run({}, {
              Writes({{"a", rows(0)}, {"b", rows(50)}}),
              Appends({{"a", rows(3)}, {"b", rows(3)}}),
              Appends({{"a", rows(40)}, {"b", rows(40)}}),  // A first base, and a patch in a file.
              Writes({{"a", SetItem(a, {Slice{}, 1}, 0)}}),
              Appends({{"a", a}, {"b", rows(1)}}),
              Appends({{"a", rows(1)}}),
              AwaitFolds,
              Saves("b"),
              Appends({{"b", rows(2)}}),
          });
  EXPECT_EQ(FirstLoss(), "");
  EXPECT_THAT(states.back().at("a"), testing::HasSubstr("(87, 2)"));
}

TEST_F(PowerCut, DuringTheFirstStartOnFormat1LosesNothing) {
  Run(ReadImage(FIXTURES "/format1"), {Writes({{"points", Load("points") + 1}})});
  EXPECT_EQ(states[0].size(), 2);
  EXPECT_EQ(FirstLoss(), "");
}

TEST_F(PowerCut, DuringAStartAfterAKillLosesNothing) {
  OnDisk killed({.inline_bytes = OnDisk::kTiny.inline_bytes});
  ASSERT_THAT(killed.Start(), IsOk());
  const std::vector<Request> workload = MixedWorkload();
  for (const Request& request : absl::MakeSpan(workload).first(16))
    ASSERT_THAT(request(killed), IsOk());
  const Contents before = killed.Read();
  killed.Stop();
  Run(ReadImage(killed.folder.path()), {});
  EXPECT_EQ(states[0], before);
  EXPECT_EQ(FirstLoss(), "");
}

TEST_F(PowerCut, AfterAStartKeepsWhatAKilledServerHadNotSynced) {
  OnDisk server;
  SimulatedDisk disk(server.folder.path());
  Moment last;
  disk.ForEachMoment([&](const Moment& moment) { last = moment; });
  ASSERT_THAT(server.Start(), IsOk());
  disk.set_before_sync([](const std::string&) { return SimulatedDisk::kSkip; });
  ASSERT_THAT(server.Write({{"t", Filled({4}, 7)}}), IsOk());
  server.Stop();
  disk.set_before_sync(nullptr);
  states = {server.Restart()};
  server.Stop();
  cuts = {{last, 0}};
  EXPECT_EQ(states[0].size(), 1);
  EXPECT_EQ(FirstLoss(), "");
}

class WithoutSyncsOf : public PowerCut, public testing::WithParamInterface<const char*> {};

TEST_P(WithoutSyncsOf, SomethingIsLost) {
  Run({}, MixedWorkload(), [ending = GetParam()](const std::string& name) {
    return name.ends_with(ending) ? SimulatedDisk::kSkip : 0;
  });
  EXPECT_NE(FirstLoss(), "");
}

INSTANTIATE_TEST_SUITE_P(PowerCut, WithoutSyncsOf,
                         testing::Values("-wal", ".db", ".staged", ".patch", "."));

}  // namespace
}  // namespace tensift::runtime
