// The library against a real tensiftd on a Unix socket.

#include <sys/stat.h>

#include <atomic>
#include <numeric>

#include "client/cpp/arena.h"
#include "client/cpp/client.h"
#include "client/demo/server_process.h"
#include "tests/refusal.h"
#include "tests/scratch_folder.h"

namespace tensift {
namespace {

constexpr int64_t kElements = 1 << 20;

class SharedClientTest : public testing::Test {
 protected:
  void Start() {
    server = nullptr;
    server = ServerProcess::Start(TENSIFTD, {"--device", "cpu", "--in-memory"}, address).value();
  }

  void SetUp() override { Start(); }

  // Selects the odd numbers below kElements, and counts the bytes that travel in chunks.
  Tensor SelectOdd(Allocator& memory) {
    const Tensor x = *Tensor::Allocate(DType::kInt32, {kElements}, memory);
    const Tensor mask = *Tensor::Allocate(DType::kBool, {kElements}, memory);
    std::iota(x.elements<int32_t>().begin(), x.elements<int32_t>().end(), 0);
    for (int64_t i = 0; i < kElements; ++i) mask.elements<uint8_t>()[i] = i % 2 * 7;
    chunks = 0;
    const auto count = [this](const Progress&) { ++chunks; };
    Tensor odd = client.Evaluate(Expr(x)[mask], {.progress = count, .allocator = &memory}).value();
    EXPECT_EQ(odd.shape, Shape{kElements / 2});
    int32_t next = -1;
    EXPECT_TRUE(
        std::ranges::all_of(odd.elements<int32_t>(), [&](int32_t n) { return n == (next += 2); }));
    return odd;
  }

  // A server that is slow to answer the handover misses the first calls.
  bool SelectsWithoutChunks(Allocator& memory) {
    for (int tries = 0; tries < 50; ++tries) {
      SelectOdd(memory);
      if (chunks == 0) return true;
    }
    return false;
  }

  const ScratchFolder folder;
  const std::string address = "unix:" + (folder / "s").native();
  std::unique_ptr<ServerProcess> server;
  Client client = *Client::Create({.address = address});
  int chunks = 0;
};

TEST_F(SharedClientTest, NoElementCrossesTheSocket) {
  EXPECT_TRUE(SelectsWithoutChunks(Heap()));
  EXPECT_TRUE(SelectsWithoutChunks(client.shared_memory()));
}

TEST_F(SharedClientTest, AResultStaysAsItWasThroughLaterCallsAndOutlivesItsClient) {
  ASSERT_TRUE(SelectsWithoutChunks(Heap()));
  const Tensor odd = SelectOdd(client.shared_memory());
  for (int i = 0; i < 3; ++i) ASSERT_THAT(client.Evaluate(-Expr(odd)), IsOk());
  client = *Client::Create();
  EXPECT_EQ(odd.elements<int32_t>().front(), 1);
  EXPECT_EQ(odd.elements<int32_t>().back(), kElements - 1);
}

TEST_F(SharedClientTest, HandsItsMemoryOverAgainAfterARestartOrATimeout) {
  ASSERT_TRUE(SelectsWithoutChunks(Heap()));
  Start();
  EXPECT_TRUE(SelectsWithoutChunks(Heap()));
  const Expr odd = SelectOdd(Heap());
  const Expr endless = np::sum(Reshape(odd, {-1, 1}) * odd);
  EXPECT_THAT(client.Evaluate(endless, {.timeout = std::chrono::milliseconds(200)}),
              IsRefused(Reason::kDeadlineExceeded, ""));
  EXPECT_TRUE(SelectsWithoutChunks(Heap()));
}

TEST_F(SharedClientTest, UsesTheSocketIfTheSecondIsGone) {
  std::filesystem::remove(folder / "s.shm");
  SelectOdd(client.shared_memory());
  EXPECT_GT(chunks, 0);
}

TEST(ArenaTest, KeepsOnlyItsBlocksPagesOnceClosed) {
  const std::shared_ptr<Arena> arena = Arena::Create();
  const Descriptor file(dup(arena->file().get()));
  const auto pages = [&] {
    struct stat status{};
    fstat(file.get(), &status);
    return status.st_blocks / 8;
  };
  Buffer first = arena->Take(4 * kMiB + 64, Arena::Use::kCallers).value_or(Buffer());
  const Buffer last = arena->Take(1, Arena::Use::kCallers).value_or(Buffer());
  *last.data<char>() = 7;
  arena->Close();
  EXPECT_LE(pages(), 3 * 512);
  first = {};
  EXPECT_LE(pages(), 512);  // The system may be unable to split a huge page.
  EXPECT_EQ(*last.data<char>(), 7);
}

TEST(ArenaTest, ReusesTheFirstGapThatFits) {
  const std::shared_ptr<Arena> arena = Arena::Create();
  const auto take = [&](int64_t bytes) {
    return arena->Take(bytes, Arena::Use::kCallers).value_or(Buffer());
  };
  Buffer first = take(100);
  const Buffer second = take(kMiB);
  EXPECT_EQ(arena->OffsetOf(second), 128);
  first = {};
  EXPECT_EQ(arena->OffsetOf(take(129)), 128 + kMiB);
  EXPECT_EQ(arena->OffsetOf(take(128)), 0);
  arena->HandOver(second, 1);
  EXPECT_EQ(arena->OffsetOf(take(129)), 192);
  EXPECT_EQ(arena->OffsetOf(*Heap().Allocate(1)), std::nullopt);
  EXPECT_FALSE(arena->Take(1024 * kGiB, Arena::Use::kCallers));

  const auto is_free = std::make_shared<std::atomic<bool>>(false);
  arena->HoldBack(take(128), [is_free] { return is_free->load(); });
  EXPECT_EQ(arena->OffsetOf(take(128)), 192);
  *is_free = true;
  EXPECT_EQ(arena->OffsetOf(take(128)), 0);
}

}  // namespace
}  // namespace tensift
