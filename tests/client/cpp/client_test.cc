// The library against a real tensiftd.

#include "client/cpp/client.h"

#include <chrono>
#include <cstdint>
#include <memory>
#include <numeric>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "client/cpp/from_vector.h"
#include "client/demo/server_process.h"
#include "core/text/literal.h"
#include "gmock/gmock.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

using ::testing::ElementsAre;

Tensor Range(int64_t size) {
  std::vector<int32_t> elements(size);
  std::iota(elements.begin(), elements.end(), 0);
  return FromVector(std::move(elements));
}

// Every third element is true.
Tensor Thirds(int64_t size) {
  std::vector<Bool> mask(size);
  for (int64_t i = 0; i < size; i += 3) mask[i] = {0x80};
  return FromVector(std::move(mask));
}

class OneBuffer : public Allocator {
 public:
  explicit OneBuffer(int64_t bytes) : buffer_(*Heap().Allocate(bytes)) {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    if (bytes > buffer_.size()) return Error(Reason::kMemoryLimit, "the buffer is too small");
    return buffer_;
  }

  const std::byte* data() const { return buffer_.data(); }

 private:
  Buffer buffer_;
};

class ClientTest : public testing::Test {
 protected:
  void SetUp() override {
    auto started = ServerProcess::Start(TENSIFTD, {"--device", "cpu", "--memory-limit", "256MiB"});
    ASSERT_THAT(started, IsOk());
    server = *std::move(started);
    client = Connect({});
  }

  Client Connect(ClientOptions options) {
    options.address = server->address();
    return *Client::Create(std::move(options));
  }

  // The elements of a small result.
  std::vector<int64_t> Integers(const Expr& value) {
    const absl::StatusOr<Tensor> result = client->Evaluate(Cast(value, DType::kInt64));
    EXPECT_THAT(result, IsOk());
    if (!result.ok()) return {};
    return {result->elements<int64_t>().begin(), result->elements<int64_t>().end()};
  }

  std::unique_ptr<ServerProcess> server;
  std::optional<Client> client;
};

TEST_F(ClientTest, RunsEveryOperation) {
  const Expr x = *ParseTensor("[[1, -2], [0, 4]]");
  const Expr mask = *ParseTensor("[False, True]");
  const Expr odd = *ParseTensor("[nan, inf, 1]");
  EXPECT_THAT(Integers(MaskedSelect(x, mask)), ElementsAre(-2, 4));
  EXPECT_THAT(Integers(MaskedSelect(x, mask, {.start_axis = 0})), ElementsAre(0, 4));
  EXPECT_THAT(Integers(MaskedSelectGrad(*ParseTensor("[5., 6.]"), mask, {2, 2})),
              ElementsAre(0, 5, 0, 6));
  EXPECT_THAT(Integers(MaskedAssign(x, mask, 9)), ElementsAre(1, -2, 9, 9));
  EXPECT_THAT(Integers(MaskedFill(x, mask, 9)), ElementsAre(1, 9, 0, 9));
  EXPECT_THAT(Integers(MaskedScatter(x, mask, x)), ElementsAre(1, 1, 0, -2));
  EXPECT_THAT(Integers(x[{Slice{.step = -1}, 1}]), ElementsAre(4, -2));
  EXPECT_THAT(Integers(SetItem(x, {x < 0}, 7)), ElementsAre(1, 7, 0, 4));
  EXPECT_THAT(Integers(Reshape(x, {-1})[3]), ElementsAre(4));
  EXPECT_THAT(Integers(ReshapeLike(x, Tensor{.shape = {4, 1}})[2]), ElementsAre(0));
  EXPECT_THAT(Integers(Where(mask, x, Full({2}, 8))), ElementsAre(8, -2, 8, 4));
  EXPECT_THAT(Integers(Nonzero(x)), ElementsAre(0, 0, 1, 0, 1, 1));
  EXPECT_THAT(Integers(CountNonzero(x, {1})), ElementsAre(2, 1));
  EXPECT_THAT(Integers(IsNan(odd) | IsFinite(odd)), ElementsAre(1, 0, 1));
  EXPECT_THAT(Integers((~(x >= 1) & (x != 0)) ^ mask), ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(Integers((Abs(x) * 4 - -x + 2) / 2), ElementsAre(3, 4, 1, 11));
}

TEST_F(ClientTest, SelectsAlikeByEveryRoute) {
  for (const int64_t size : {0, 10, 400'001, 3'000'001}) {
    const absl::StatusOr<Tensor> kept = client->Evaluate(MaskedSelect(Range(size), Thirds(size)));
    ASSERT_THAT(kept, IsOk());
    ASSERT_EQ(kept->shape, Shape{CeilDiv(size, 3)});
    int32_t next = 0;
    for (const int32_t element : kept->elements<int32_t>()) {
      ASSERT_EQ(element, std::exchange(next, next + 3));
    }
  }
}

TEST_F(ClientTest, RepeatsAsAStreamWhenTheReplyOutgrowsAMessage) {
  Tensor column = Range(2000);
  column.shape = {2000, 1};
  ProgramBuilder builder;
  const std::string name = builder.Output(column + Range(1000));
  builder.Store("once", 1, {.if_absent = true});
  const absl::StatusOr<Reply> reply = client->Run(*builder.Build());
  ASSERT_THAT(reply, IsOk());
  EXPECT_EQ(reply->outputs.at(name).elements<int32_t>().back(), 1999 + 999);
  EXPECT_EQ(reply->stats.device, "cpu");
}

TEST_F(ClientTest, FillsTheCallersMemory) {
  OneBuffer memory(4'000'000);
  const CallOptions options{.allocator = &memory};
  for (const Expr& value : {Expr(Range(3)), Expr(Range(1'000'000)), Range(11) > 8}) {
    const absl::StatusOr<Tensor> result = client->Evaluate(value, options);
    ASSERT_THAT(result, IsOk());
    EXPECT_EQ(result->buffer.data(), memory.data());
  }
  EXPECT_THAT(absl::Span(reinterpret_cast<const uint8_t*>(memory.data()) + 7, 4),
              ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(client->Evaluate(Range(8'000'000), options),
              IsRefused(Reason::kMemoryLimit, "the buffer is too small"));
  EXPECT_THAT(Integers(Range(2)), ElementsAre(0, 1));
}

TEST_F(ClientTest, AWriteWhoseReplyIsLostDoesNotPassForUndone) {
  OneBuffer memory(4);
  for (const Route route : {Route::kUnary, Route::kStream, Route::kBidi}) {
    for (const Expr& output : {Expr(Range(9)), Range(9) > 1}) {
      ProgramBuilder builder;
      builder.Store("t", 7);
      builder.Output(output);
      EXPECT_THAT(client->Run(*builder.Build(), {.allocator = &memory, .route = route}),
                  IsRefused(Reason::kOutcomeUnknown, "too small; the write landed"));
      EXPECT_THAT(client->Delete("t"), IsOk());
    }
  }
}

TEST_F(ClientTest, EveryRouteTakesAProgramThatSendsNoElement) {
  ASSERT_THAT(client->Put("t", Range(3)), IsOk());
  for (const Route route : {Route::kUnary, Route::kStream, Route::kBidi}) {
    EXPECT_THAT(client->Evaluate(Load("t"), {.route = route}), IsOk());
    EXPECT_THAT(client->Evaluate(Range(0), {.route = route}), IsOk());
  }
}

TEST_F(ClientTest, AProgramMayNameItsOwnNamespace) {
  ProgramBuilder builder;
  builder.Store("t", 7);
  Program program = *builder.Build();
  program.name_space = "lab";
  ASSERT_THAT(client->Run(program), IsOk());
  EXPECT_THAT(client->Describe("t"), IsRefused(Reason::kNotFound, ""));
  EXPECT_THAT(Connect({.name_space = "lab"}).Describe("t"), IsOk());
}

TEST_F(ClientTest, AWatcherGetsTheNewestStateAfterAppends) {
  ASSERT_THAT(client->Put("t", Range(3)), IsOk());
  Watcher watcher = client->Watch(CountNonzero(Load("t") > 0)).value();
  const auto count = [](const Reply& reply) {
    return reply.outputs.at("result").elements<int64_t>()[0];
  };
  EXPECT_EQ(count(watcher.Next().value()), 2);
  EXPECT_THAT(watcher.Next({.timeout = std::chrono::milliseconds(100)}),
              IsRefused(Reason::kDeadlineExceeded, "timed out"));

  ASSERT_THAT(client->Append("t", Range(1'000'000)), IsOk());
  const Appended appended = client->Append("t", Range(2)).value();
  EXPECT_EQ(appended.rows, (RowRange{1'000'003, 1'000'005}));
  const Reply reply = watcher.Next().value();
  EXPECT_EQ(count(reply), 1'000'002);
  EXPECT_EQ(reply.residents.at(0).version, appended.tensor.version);

  const std::jthread waiting([&](const std::stop_token& stop) {
    EXPECT_THAT(watcher.Next({.stop = stop}), IsRefused(Reason::kCancelled, "cancelled"));
  });
  EXPECT_THAT(client->Watch(Load("t") + Range(1'000'005)),
              IsRefused(Reason::kLimitExceeded, "make them resident"));
}

TEST_F(ClientTest, FetchesAShapeAlone) {
  const absl::StatusOr<Tensor> header = client->EvaluateShape(Range(12) > 3);
  ASSERT_THAT(header, IsOk());
  EXPECT_EQ(Describe(*header), "bool (12,)");
  EXPECT_FALSE(header->has_elements());
  EXPECT_FALSE(header->bit_packed);
}

TEST_F(ClientTest, ReportsProgressEachWay) {
  std::vector<std::string> reports;
  const Client watched = Connect({.progress = [&](const Progress& progress) {
    const bool up = progress.direction == Progress::Direction::kUpload;
    reports.push_back(absl::StrCat(up ? "up " : "down ", progress.bytes / kMiB, "/",
                                   progress.total_bytes / kMiB));
  }});
  ASSERT_THAT(watched.Evaluate(Cast(Range(3 * kMiB / 4), DType::kFloat32)), IsOk());
  EXPECT_THAT(reports,
              ElementsAre("up 1/3", "up 2/3", "up 3/3", "down 1/3", "down 2/3", "down 3/3"));
}

TEST_F(ClientTest, GivesTheServersReasonOnEveryRoute) {
  for (const int64_t size : {10, 400'000, 3'000'000}) {
    EXPECT_THAT(client->Evaluate(MaskedSelect(Range(size), Thirds(7))),
                IsRefused(Reason::kShapeMismatch, "(7,)"));
    // This one comes before the server has read the upload.
    EXPECT_THAT(client->Evaluate(Range(size), {.device = "cuda:99"}),
                IsRefused(Reason::kDeviceUnavailable, "cuda:99"));
  }
}

TEST_F(ClientTest, AnUploadThatIsStoppedStoresNothing) {
  std::stop_source stop;
  const CallOptions options{.progress = [&](const Progress&) { stop.request_stop(); },
                            .stop = stop.get_token()};
  EXPECT_THAT(client->Put("t", Range(4'000'000), {}, options),
              IsRefused(Reason::kOutcomeUnknown, "was cancelled"));
  EXPECT_THAT(client->Describe("t"), IsRefused(Reason::kNotFound, "\"t\""));
}

TEST_F(ClientTest, ACallsTimeoutReplacesTheClients) {
  const Client hasty = Connect({.timeout = std::chrono::milliseconds(0)});
  EXPECT_THAT(hasty.Info(), IsRefused(Reason::kDeadlineExceeded, "timed out"));
  EXPECT_THAT(hasty.Put("t", Range(4)), IsRefused(Reason::kDeadlineExceeded, "timed out"));
  EXPECT_THAT(hasty.Info({.timeout = std::chrono::milliseconds::max()}), IsOk());
}

TEST_F(ClientTest, KeepsResidentsByNamespaceAndVersion) {
  const absl::StatusOr<Resident> first = client->Put("t", Range(4));
  ASSERT_THAT(first, IsOk());
  const Expr t = Load("t");
  const StoreOptions unchanged{.if_version = first->version};
  EXPECT_THAT(client->Put("t", SetItem(t, {t > 1}, -1), unchanged), IsOk());
  EXPECT_THAT(client->Put("t", 0, unchanged), IsRefused(Reason::kVersionMismatch, ""));
  EXPECT_THAT(Integers(t), ElementsAre(0, 1, -1, -1));

  const Client other = Connect({.name_space = "other"});
  EXPECT_THAT(other.Evaluate(t), IsRefused(Reason::kNotFound, ""));
  EXPECT_THAT(other.Delete("t"), IsRefused(Reason::kNotFound, ""));
  EXPECT_THAT(client->Save("t"), IsRefused(Reason::kNoDataDir, ""));
  EXPECT_THAT(client->Delete("t", first->version), IsRefused(Reason::kVersionMismatch, ""));
  EXPECT_THAT(client->Delete("t"), IsOk());
  EXPECT_THAT(client->Describe("t"), IsRefused(Reason::kNotFound, ""));
}

TEST_F(ClientTest, ListsPastOnePage) {
  for (int batch = 0; batch < 11; ++batch) {
    ProgramBuilder builder;
    for (int i = 0; i < 100; ++i) builder.Store(absl::StrCat("t", 1000 + batch * 100 + i), i);
    ASSERT_THAT(client->Run(*builder.Build()), IsOk());
  }
  const absl::StatusOr<std::vector<Resident>> all = client->List();
  ASSERT_THAT(all, IsOk());
  ASSERT_EQ(all->size(), 1100);
  EXPECT_EQ(all->back().name, "t2099");
  EXPECT_EQ(client->List("t209")->size(), 10);
}

TEST_F(ClientTest, ThreadsLoseNoUpdate) {
  ASSERT_THAT(client->Put("count", 0), IsOk());
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 25; ++i) EXPECT_THAT(client->Put("count", Load("count") + 1), IsOk());
    });
  }
  threads.clear();
  EXPECT_THAT(Integers(Load("count")), ElementsAre(100));
}

TEST_F(ClientTest, SaysHowToStartAServerThatIsGone) {
  server.reset();
  for (const int64_t size : {10, 400'000, 3'000'000}) {
    EXPECT_THAT(client->Evaluate(Range(size)), IsRefused(Reason::kUnreachable, "start one with"));
  }
}

TEST(ClientOptionsTest, RefusesMalformedAddressesAndTokens) {
  for (const char* address :
       {"", "localhost", ":80", "localhost:", "localhost:0", "localhost:65536",
        "http://localhost:80", "::1:80", "unix:", "localhost:+80"}) {
    EXPECT_THAT(Client::Create({.address = address}),
                IsRefused(Reason::kInvalidValue, "neither HOST:PORT nor unix:PATH"))
        << address;
  }
  EXPECT_THAT(Client::Create({.address = "[::1]:80", .token = "secret\r\n"}), IsOk());
  EXPECT_THAT(Client::Create({.token = "se\ncret"}), IsRefused(Reason::kInvalidValue, "byte 3"));
}

}  // namespace
}  // namespace tensift
