#include "server/store/disk/edit.h"

#include <cstring>
#include <string>

#include "gtest/gtest.h"
#include "tests/refusal.h"

namespace tensift::store {
namespace {

// As a file or a GPU is: with no address.
class FarCanvas : public HostCanvas {
 public:
  using HostCanvas::HostCanvas;
  std::byte* memory() override { return nullptr; }
  absl::Status Write(int64_t offset, std::string_view bytes) override {
    ++writes;
    return HostCanvas::Write(offset, bytes);
  }

  int writes = 0;
};

absl::StatusOr<Edit> Decoded(std::string_view bytes, int64_t tensor_bytes) {
  const auto source = [&](void* out, int64_t count) {
    if (count > std::ssize(bytes)) return Error(Reason::kBadFile, "cut short");
    std::memcpy(out, bytes.data(), count);
    bytes.remove_prefix(count);
    return absl::OkStatus();
  };
  return DecodeEdit(source, tensor_bytes);
}

// What the edit makes of `text`, by way of its bytes, and the same on either kind of canvas.
std::string Edited(std::string text, const Edit& edit) {
  std::string encoded;
  Encode(edit, encoded);
  const Edit decoded = Decoded(encoded, std::ssize(text)).value();
  std::string far = text;
  HostCanvas in_memory(text.data());
  FarCanvas elsewhere(far.data());
  EXPECT_THAT(Apply(decoded, in_memory), IsOk());
  EXPECT_THAT(Apply(decoded, elsewhere), IsOk());
  EXPECT_TRUE(far == text);
  EXPECT_LT(elsewhere.writes, 10);
  return text;
}

TEST(Edit, WritesWhereItSays) {
  const std::string dots(8, '.');
  EXPECT_EQ(Edited(dots, {.offsets = {6, 2}, .inner = {0, {{2, 1}}}, .values = "x"}), "..xx..xx");
  EXPECT_EQ(Edited(dots, {.outer = {7, {{3, -2}}}, .values = "abc"}), "...c.b.a");
  EXPECT_EQ(Edited(dots, {.width = 2, .outer = {0, {{4, 1}}}, .mask = {0b1001}, .values = "abcd"}),
            "ab....cd");
  EXPECT_EQ(Edited(dots, {.offsets = {1, 4, 1}, .values = "abc"}), ".c..b...");
}

TEST(Edit, ReachesAcrossMoreThanAWindow) {
  constexpr int64_t kFar = 9 << 20;
  const std::string dots(kFar + 2, '.');
  for (const Edit& edit :
       {Edit{.outer = {0, {{2, kFar}}}, .inner = {0, {{2, 1}}}, .values = "abcd"},
        Edit{.offsets = {0, 1}, .inner = {0, {{2, kFar}}}, .values = "acbd"}}) {
    EXPECT_TRUE(Edited(dots, edit) == "ab" + std::string(kFar - 2, '.') + "cd");
  }
}

TEST(Edit, TakesFewTripsForManyElementsThatLieApart) {
  constexpr int64_t kCount = 100'000;
  const std::string dots(100 * kCount, '.');
  std::string expected = dots;
  Edit shuffled{.offsets = {}};
  for (int64_t i = 0; i < 2 * kCount; ++i) {
    shuffled.offsets.push_back(i * 7919 % kCount * 100);
    shuffled.values += expected[shuffled.offsets.back()] = i < kCount ? 'o' : 'x';
  }
  EXPECT_TRUE(Edited(dots, shuffled) == expected);
  EXPECT_TRUE(Edited(dots, {.outer = {0, {{kCount, 100}}}, .values = "x"}) == expected);
  EXPECT_TRUE(Edited(dots, {.inner = {100 * (kCount - 1), {{kCount, -100}}}, .values = "x"}) ==
              expected);
}

TEST(Edit, WithAnyWrongBitIsRefusedOrStaysInsideItsTensor) {
  std::string encoded;
  Encode({2, {1, {{3, 8}}}, {0b101}, {0, 4}, {0, {{2, 1}}}, std::string(16, 'x')}, encoded);
  int refused = 0;
  for (size_t bit = 0; bit < 8 * encoded.size(); ++bit) {
    std::string bytes = encoded;
    bytes[bit / 8] ^= static_cast<char>(1 << bit % 8);
    const absl::StatusOr<Edit> edit = Decoded(bytes, 48);
    refused += edit.ok() ? 0 : 1;
    if (!edit.ok()) continue;
    std::string guarded(3 * 48, '.');
    HostCanvas canvas(&guarded[48]);
    ASSERT_THAT(Apply(*edit, canvas), IsOk());
    EXPECT_EQ(guarded.erase(48, 48), std::string(2 * 48, '.')) << bit;
  }
  EXPECT_GT(refused, 700);
}

}  // namespace
}  // namespace tensift::store
