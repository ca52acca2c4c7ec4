// Many callers patch one tensor in place, on $TENSIFT_TEST_DEVICE of the server at
// $TENSIFT_TEST_SERVER, while others read it from every device.
#include <algorithm>
#include <cstdlib>
#include <thread>
#include <vector>

#include "client/cpp/client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

constexpr int64_t kHeight = 20'000;
constexpr int kWriters = 6;
constexpr int kRounds = 20;

// Adds one to whole rows of `t`. The writers take turns with three ways, which are three kernels.
// Writer w has every row whose number w + 1 divides.
Expr Raised(const Expr& t, int writer) {
  const int64_t step = writer + 1;
  Tensor mask = Tensor::Allocate(DType::kBool, {kHeight}).value();
  for (int64_t row = 0; row < kHeight; ++row) *mask.buffer.data<bool>(row) = row % step == 0;
  const Index<Expr> ways[] = {{mask}, {Nonzero(mask)[0]}, {Slice{.step = step}}};
  const Index<Expr>& rows = ways[writer % std::size(ways)];
  return SetItem(t, rows, t[rows] + 1);
}

TEST(ConcurrentWrites, NoneIsLostAndNoReadIsTorn) {
  const char* const address = std::getenv("TENSIFT_TEST_SERVER");
  const char* const device = std::getenv("TENSIFT_TEST_DEVICE");
  ASSERT_TRUE(address && device) << "set TENSIFT_TEST_SERVER and TENSIFT_TEST_DEVICE";
  const Client client = Client::Create({.address = address}).value();
  const CallOptions there{.device = device};
  const Expr t = Load("t");
  const Resident first = client.Put("t", Full({kHeight, 3}, 0, DType::kInt32), {}, there).value();
  ASSERT_THAT(first.device, testing::StartsWith(device));

  std::vector<std::jthread> readers;
  const ServerInfo info = client.Info().value();
  readers.reserve(info.devices.size());
  for (const DeviceInfo& reader : info.devices) {
    readers.emplace_back([&](const std::stop_token& stop) {
      // Row 0 has had every write, so a row with more has been read halfway through one.
      const Expr torn = CountNonzero((t != t[{Slice{}, Slice{0, 1}}]) | (t > t[0]));
      do {
        const absl::StatusOr<Tensor> count = client.Evaluate(torn, {.device = reader.name});
        ASSERT_THAT(count, IsOk());
        ASSERT_EQ(count->elements<int64_t>()[0], 0) << reader.name;
      } while (!stop.stop_requested());
    });
  }
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([&, raised = Raised(t, writer)] {
      for (int round = 0; round < kRounds; ++round) {
        ASSERT_THAT(client.Put("t", raised, {}, there), IsOk());
      }
    });
  }
  writers.clear();
  readers.clear();

  std::vector<int32_t> expected(3 * kHeight);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    for (int step = 1; step <= kWriters; ++step) expected[i] += i / 3 % step == 0 ? kRounds : 0;
  }
  const Tensor last = client.Evaluate(t).value();
  EXPECT_TRUE(std::ranges::equal(last.elements<int32_t>(), expected));
  EXPECT_EQ(client.Describe("t").value().device, first.device);
}

}  // namespace
}  // namespace tensift
