// A mask made, counted and used on the device, at a size that only a GPU has the time for.
#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "core/base/error.h"
#include "gtest/gtest.h"
#include "tests/kernels/backend.h"

namespace tensift::kernels {
namespace {

// Each row of x is 0, 1, ..., 250.
constexpr int64_t kColumns = 251;
// On a GPU, more than 2^32 elements are selected.
constexpr int64_t kRows = (int64_t{1} << TENSIFT_LARGE_BITS) / (kColumns - 1) + 11;
constexpr int64_t kSize = kRows * kColumns;

// x[m] = x[::-1][m], where m = x != 0. Returns some elements near the end of x[m].
absl::StatusOr<std::vector<uint8_t>> AssignReversed(Stream& stream) {
  Allocator& memory = *stream.device_memory();
  std::vector<uint8_t> row(kColumns);
  std::iota(row.begin(), row.end(), 0);
  ASSIGN_OR_RETURN(const Buffer first_row, memory.Allocate(kColumns));
  ASSIGN_OR_RETURN(const Buffer x, memory.Allocate(kSize));
  ASSIGN_OR_RETURN(const Buffer kept, memory.Allocate(kSize - kRows));
  ASSIGN_OR_RETURN(const Buffer words, memory.Allocate(8 * CeilDiv(kSize, kWordBits)));
  ASSIGN_OR_RETURN(const Buffer counts, memory.Allocate(8 * (CeilDiv(kSize, kBlockBits) + 1)));
  const CountBits count{words.data<uint64_t>(), kSize, counts.data<int64_t>()};
  ASSIGN_OR_RETURN(const Buffer scratch, memory.Allocate(stream.ScratchBytes(count)));

  const Layout all = Layout::Contiguous(kSize);
  const Mask mask{{count.words, all}, count.counts};
  stream.Upload(row.data(), first_row.data(), kColumns);
  stream.Launch(Copy{1, {first_row.data(), {0, {{kRows, 0}, {kColumns, 1}}}}, x.data(), all}, {});
  stream.Launch(PackBits{DType::kUInt8, x.data(), kSize, words.data<uint64_t>()}, {});
  stream.Launch(count, scratch.data());
  stream.Launch(Compress{1, {x.data(), {kSize - 1, {{kSize, -1}}}}, mask, kept.data()}, {});
  stream.Launch(Expand{1, kept.data(), mask, x.data()}, {});
  stream.Launch(Compress{1, {x.data(), all}, mask, kept.data()}, {});
  stream.Download(kept.data(kept.size() - 3 * kColumns), row.data(), kColumns);
  RETURN_IF_ERROR(stream.Wait());
  return row;
}

TEST(LargeTest, SelectsAndAssignsAtTheFarEnd) {
  const std::unique_ptr<Stream> stream = NewTestStream();
  if (!stream) GTEST_SKIP() << "this machine has no such device";
  const absl::StatusOr<std::vector<uint8_t>> end = AssignReversed(*stream);
  if (!end.ok() && ReasonOf(end.status()) == Reason::kMemoryLimit) GTEST_SKIP() << end.status();
  ASSERT_EQ(end.status(), absl::OkStatus());

  // Read backwards, a row under the mask is 249, 248, ..., 0. The download starts 3 from its end.
  std::vector<uint8_t> expected(kColumns);
  for (int i = 0; i < kColumns; ++i) expected[i] = 249 - (i + 247) % 250;
  EXPECT_EQ(*end, expected);
}

}  // namespace
}  // namespace tensift::kernels
