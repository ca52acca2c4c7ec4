// Outputs that stay on the server under a lease.

#include "tests/refusal.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

// Sets the first element of "t" to 9, and keeps the step's value as "old".
Program PatchKeeping(Operation of_t, Keep keep) {
  return {.steps = {{op::Load{"t"}, "t"},
                    {std::move(of_t), "old"},
                    {op::SetItem{{"t"}, {0}, Scalar(int64_t{9})}, "new"},
                    {op::Store{"t", {"new"}}}},
          .outputs = {{.name = "old", .keep = keep}}};
}

Operation Head(int64_t count) { return op::GetItem{{"t"}, {Slice{.stop = count}}}; }

class KeptTest : public testing::Test {
 protected:
  void Fill(int64_t mebibytes) {
    ASSERT_TRUE(Submit(*engine, Put({"t"}, Filled({mebibytes * kPerMiB}, 1))).ok());
  }

  absl::StatusOr<Tensor> Recall(const Kept& kept, std::string name_space = "default") {
    ASSIGN_OR_RETURN(const Reply reply, Submit(*engine, {.steps = {{op::Recall{kept.id}}},
                                                         .name_space = std::move(name_space)}));
    return reply.outputs.at("result");
  }

  int64_t StoredBytes() const { return engine->Info().devices[0].store_used_bytes; }
  int64_t Version() const { return engine->store().Find({"default", "t"})->version; }

  std::unique_ptr<Engine> engine = Engine::Create({.memory_limit = 64 * kMiB,
                                                   .store_limit = 24 * kMiB,
                                                   .lease_time = std::chrono::hours(1)})
                                       .value();
};

TEST_F(KeptTest, ASmallValueIsSentBack) {
  Fill(1);
  const Reply reply = Submit(*engine, PatchKeeping(Head(8192), Keep::kAlways)).value();
  EXPECT_TRUE(reply.kept.empty());
  EXPECT_EQ(reply.outputs.at("old").elements<int64_t>()[0], 1);
}

TEST_F(KeptTest, ALargeValueStaysUnlistedInItsNamespaceUntilReleased) {
  Fill(4);
  const Reply reply = Submit(*engine, PatchKeeping(Head(kPerMiB), Keep::kAlways)).value();
  const Kept& kept = reply.kept.at("old");
  EXPECT_FALSE(reply.outputs.at("old").has_elements());
  EXPECT_LT(reply.stats.peak_bytes, 2 * kMiB) << "the write copied the tensor";
  EXPECT_EQ(StoredBytes(), 5 * kMiB);
  EXPECT_EQ(engine->store().size(), 1);
  EXPECT_THAT(Recall(kept, "other"), IsRefused(Reason::kValueLost, "gone"));

  const Program patch{
      .steps = {{op::Recall{kept.id}, "old"}, {op::SetItem{{"old"}, {0}, Scalar(int64_t{5})}}}};
  EXPECT_EQ(Submit(*engine, patch).value().outputs.at("result").elements<int64_t>()[0], 5);
  EXPECT_EQ(Recall(kept).value().elements<int64_t>()[0], 1);

  EXPECT_TRUE(Submit(*engine, {.steps = {{op::Load{"t"}}}, .release = {kept.id}}).ok());
  EXPECT_THAT(Recall(kept), IsRefused(Reason::kValueLost, "gone"));
  EXPECT_EQ(StoredBytes(), 4 * kMiB);
}

TEST_F(KeptTest, AValueThatSharesTheTensorsBufferMakesTheWriteCopy) {
  Fill(1);
  const Reply reply = Submit(*engine, PatchKeeping(op::Load{"t"}, Keep::kAlways)).value();
  EXPECT_EQ(Recall(reply.kept.at("old")).value().elements<int64_t>()[0], 1);
}

TEST_F(KeptTest, ALeaseLapsesUnlessRenewed) {
  Fill(2);
  const Program program = PatchKeeping(Head(kPerMiB), Keep::kAlways);
  const Kept renewed = Submit(*engine, program).value().kept.at("old");
  const Kept forgotten = Submit(*engine, program).value().kept.at("old");
  const Clock::time_point end = Clock::now() + forgotten.lease;
  while (Clock::now() + forgotten.lease <= end) {
  }
  engine->leases().Renew("default", renewed.id);
  engine->leases().ReleaseLapsed(end);
  EXPECT_TRUE(Recall(renewed).ok());
  EXPECT_THAT(Recall(forgotten), IsRefused(Reason::kValueLost, "lease lapsed"));
  EXPECT_EQ(StoredBytes(), 3 * kMiB);
}

TEST_F(KeptTest, AFullStoreRefusesWhatIsNeededDropsTheRestAndTakesAMask) {
  Fill(24);
  const int64_t version = Version();
  EXPECT_THAT(Submit(*engine, PatchKeeping(Head(kPerMiB), Keep::kAlways)),
              IsRefused(Reason::kStoreFull, "keeping int64 (131072,)"));
  EXPECT_EQ(Version(), version);
  EXPECT_EQ(
      Submit(*engine, PatchKeeping(Head(4 * kPerMiB), Keep::kIfRoom)).value().kept.at("old").id,
      "");
  EXPECT_GT(Version(), version);

  const op::Compare mask{op::Compare::Op::kEqual, Ref{"t"}, Scalar(int64_t{1})};
  EXPECT_NE(Submit(*engine, PatchKeeping(mask, Keep::kIfRoom)).value().kept.at("old").id, "");
  EXPECT_EQ(StoredBytes(), 24 * kMiB + 24 * kPerMiB / 8);
}

TEST_F(KeptTest, SizeDecides) {
  Fill(10);
  const auto id_if_small = [&](int64_t count) {
    return Submit(*engine, PatchKeeping(Head(count), Keep::kIfSmall)).value().kept.at("old").id;
  };
  EXPECT_EQ(id_if_small(8 * kPerMiB + 1), "");
  EXPECT_NE(id_if_small(8 * kPerMiB), "");

  Fill(1);
  const op::Cast wider{{"t"}, DType::kComplex128};
  EXPECT_THAT(Submit(*engine, PatchKeeping(wider, Keep::kIfCheaper)),
              IsRefused(Reason::kLimitExceeded, "replaces only 1 MiB"));
  EXPECT_TRUE(Submit(*engine, PatchKeeping(Head(kPerMiB), Keep::kIfCheaper)).ok());
}

TEST_F(KeptTest, ARefusedRequestKeepsNothing) {
  Fill(2);
  const auto refuse = [](const TensorMap&) { return CallerGone(); };
  EXPECT_THAT(Submit(*engine, PatchKeeping(Head(kPerMiB), Keep::kAlways), refuse),
              IsRefused(Reason::kCancelled, ""));
  EXPECT_EQ(StoredBytes(), 2 * kMiB);
}

}  // namespace
}  // namespace tensift::runtime
