// The store, as requests use it.

#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "tests/refusal.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

using Arithmetic = op::Arithmetic::Op;

Program Fetch(const std::string& name) { return {.steps = {{op::Load{name}}}}; }

// Steps for `name[index] += amount`. What it held before is the value "was NAME".
std::vector<Step> Add(const std::string& name, const Index<Ref>& index, int64_t amount) {
  const Ref was{"was " + name};
  return {{op::Load{name}, name},
          {op::GetItem{{name}, index}, was.name},
          {op::Arithmetic{Arithmetic::kAdd, was, Scalar(amount)}, "sum " + name},
          {op::SetItem{{name}, index, Ref{"sum " + name}}, "new " + name},
          {op::Store{name, {"new " + name}}}};
}

class ResidentsTest : public testing::Test {
 protected:
  int64_t Store(const op::Store& store, Tensor tensor) {
    return Submit(*engine, Put(store, std::move(tensor))).value().residents.at(0).version;
  }

  int64_t First(const std::string& name) {
    return Submit(*engine, Fetch(name)).value().outputs.at("result").elements<int64_t>()[0];
  }

  std::unique_ptr<Engine> engine = Engine::Create({.workers = 3, .memory_limit = 8 * kMiB}).value();
  // Three quarters of the memory: there is no room for a copy.
  const Shape large = {768, 1024};
};

TEST_F(ResidentsTest, ChecksConditions) {
  const int64_t first = Store({.name = "t", .if_absent = true}, Filled({1}, 1));
  EXPECT_THAT(Submit(*engine, Put({.name = "t", .if_absent = true}, Filled({1}, 9))),
              IsRefused(Reason::kAlreadyExists, "\"t\""));
  EXPECT_GT(Store({.name = "t", .if_version = first}, Filled({1}, 2)), first);
  EXPECT_THAT(Submit(*engine, Put({.name = "t", .if_version = first}, Filled({1}, 9))),
              IsRefused(Reason::kVersionMismatch, absl::StrCat("expected version ", first)));
  EXPECT_THAT(Submit(*engine, Fetch("u")), IsRefused(Reason::kNotFound, "no tensor \"u\""));
  EXPECT_THAT(Submit(*engine, Fetch("a\nb")), IsRefused(Reason::kInvalidName, "a\\nb"));
  EXPECT_EQ(First("t"), 2);
}

TEST_F(ResidentsTest, AFullStoreRefusesAndDropsNothing) {
  Store({"t"}, Filled(large, 1));
  EXPECT_THAT(Submit(*engine, Put({"u"}, Filled({1}, 1))),
              IsRefused(Reason::kStoreFull, "holds 6 MiB of its 6 MiB"));
  EXPECT_EQ(First("t"), 1);
  EXPECT_EQ(engine->Info().devices[0].store_used_bytes, 6 * kMiB);
}

TEST_F(ResidentsTest, ARequestMayTakeAllTheMemoryThatTheyLeave) {
  Store({"t"}, Filled({kMiB / 8 + 1}, 1));  // Rounded up to the next size class.
  const Program none{{{"x", Filled({kMiB / 2}, 1)}},
                     {{op::IsNan{{"x"}}, "m"}, {op::MaskedSelect{{"x"}, {"m"}}}}};
  EXPECT_THAT(Submit(*engine, none), IsOk());
}

TEST_F(ResidentsTest, AFailedRequestStoresNothing) {
  Store({"t"}, Filled({4}, 1));
  Program late_failure{{{"bad", Filled({1}, 4)}}, Add("t", {0}, 1)};
  late_failure.steps.push_back({op::GetItem{{"t"}, {Ref{"bad"}}}});
  EXPECT_THAT(Submit(*engine, late_failure), IsRefused(Reason::kInvalidIndex, "index 4"));

  const auto refuse = [](const TensorMap&) { return Error(Reason::kReplyTooLarge); };
  EXPECT_THAT(Submit(*engine, {.steps = Add("t", {0}, 1), .outputs = {{"was t"}}}, refuse),
              IsRefused(Reason::kReplyTooLarge, ""));
  EXPECT_EQ(First("t"), 1);
  EXPECT_EQ(engine->Info().devices[0].store_used_bytes, StoredBytes(32));
}

TEST_F(ResidentsTest, ASlowReaderKeepsItsVersionAndBlocksNoWriter) {
  Store({"t"}, Filled({4}, 1));
  const Reply unread = Submit(*engine, Fetch("t")).value();
  EXPECT_THAT(Submit(*engine, {.steps = Add("t", {0}, 1)}), IsOk());
  EXPECT_EQ(unread.outputs.at("result").elements<int64_t>()[0], 1);
  EXPECT_EQ(First("t"), 2);
}

TEST_F(ResidentsTest, APutOverANameThatLeavesNoRoomSaysToDeleteFirst) {
  Store({"t"}, Filled(large, 1));
  EXPECT_THAT(Submit(*engine, Put({"t"}, Filled(large, 2))),
              IsRefused(Reason::kMemoryLimit, "delete \"t\" first"));
}

TEST_F(ResidentsTest, APatchCostsOneRowWhileOthersQuery) {
  Store({"t"}, Filled(large, 0));
  std::vector<std::jthread> readers(4);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&](const std::stop_token& stop) {
      const Program query{.steps = {{op::Load{"t"}, "t"}, {op::GetItem{{"t"}, {0}}}}};
      while (!stop.stop_requested()) {
        const Reply reply = Submit(*engine, query).value();
        const auto row = reply.outputs.at("result").elements<int64_t>();
        ASSERT_EQ(row.front(), row.back());
      }
    });
  }
  for (int patch = 0; patch < 50; ++patch) {
    const Reply reply =
        Submit(*engine, {.steps = Add("t", {0}, 1), .outputs = {{"was t"}}}).value();
    ASSERT_LT(reply.stats.peak_bytes, 32 * kKiB);
  }
  EXPECT_EQ(First("t"), 50);
}

TEST_F(ResidentsTest, ExpiresATensorUnlessItIsKept) {
  Store({.name = "kept", .ttl_millis = 3'600'000}, Filled({1}, 1));
  EXPECT_TRUE(Submit(*engine, Put({"kept"}, Filled({1}, 2))).value().residents[0].ttl);
  Store({.name = "brief", .ttl_millis = 1}, Filled({1}, 1));
  while (engine->Info().devices[0].store_used_bytes > StoredBytes(8)) std::this_thread::yield();
  EXPECT_THAT(Submit(*engine, Fetch("brief")), IsRefused(Reason::kNotFound, ""));
  const Program forever = Put({.name = "kept", .ttl_millis = 0}, Filled({1}, 3));
  EXPECT_FALSE(Submit(*engine, forever).value().residents[0].ttl);
}

// Callers move amounts between three tensors, or read them. Each reply says which versions it saw
// or made. Replayed one at a time in the order of those versions, every request must see what it
// saw.
TEST_F(ResidentsTest, ConcurrentRequestsMatchASerialModel) {
  struct Seen {
    std::string name;
    int64_t version;
    int64_t value;
    int64_t added;
  };
  const std::vector<std::string> names = {"a", "b", "c"};
  std::map<std::pair<std::string, int64_t>, int64_t> model;  // The value at each version.
  std::map<std::string, int64_t> latest;
  for (const std::string& name : names) model[{name, Store({name}, Filled({512}, 0))}] = 0;

  std::mutex mutex;
  std::map<int64_t, Seen> writes;
  std::vector<Seen> reads;
  const auto call = [&](int seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 60; ++round) {
      const bool reading = random() % 3 == 0;
      const size_t from = random() % 3;
      const int64_t amount = reading ? 0 : 1 + random() % 9;
      Program program;
      for (size_t i = 0; i < (reading ? 3 : 2); ++i) {
        const std::string& name = names[(from + i) % 3];
        const std::vector<Step> steps = Add(name, {Slice{}}, i == 0 ? -amount : amount);
        const Step copy{op::Arithmetic{Arithmetic::kAdd, Ref{name}, Scalar(false)}, "seen " + name};
        program.steps.insert(program.steps.end(), {steps[0], copy});
        if (!reading) program.steps.insert(program.steps.end(), steps.begin() + 1, steps.end());
        program.outputs.push_back({copy.name});
      }
      const Reply reply = Submit(*engine, program).value();
      const std::lock_guard lock(mutex);
      int64_t total = 0;
      for (const Resident& resident : reply.residents) {
        const auto values = reply.outputs.at("seen " + resident.name).elements<int64_t>();
        EXPECT_EQ(values.front(), values.back());
        total += values.front();
        const Seen seen{resident.name, resident.version, values.front(),
                        resident.name == names[from] ? -amount : amount};
        reading ? reads.push_back(seen) : void(writes.emplace(seen.version, seen));
      }
      if (reading) EXPECT_EQ(total, 0);
    }
  };
  {
    std::vector<std::jthread> callers(6);
    for (int seed = 0; seed < 6; ++seed) callers[seed] = std::jthread(call, seed);
  }

  for (const auto& [version, write] : writes) {
    ASSERT_EQ(write.value, latest[write.name]);
    model[{write.name, version}] = latest[write.name] += write.added;
  }
  for (const Seen& read : reads) ASSERT_EQ(read.value, model.at({read.name, read.version}));
  for (const std::string& name : names) EXPECT_EQ(First(name), latest[name]);
}

}  // namespace
}  // namespace tensift::runtime
