#include "client/cpp/transfer.h"

#include <cstdint>
#include <random>
#include <vector>

#include "client/cpp/bits.h"
#include "client/cpp/from_vector.h"
#include "client/cpp/reply_sizes.h"
#include "core/base/units.h"
#include "core/program/program_builder.h"
#include "gmock/gmock.h"
#include "tests/refusal.h"

namespace tensift {
namespace {

Program Prepared(const Expr& value) {
  ProgramBuilder builder;
  builder.Output(value);
  Program program = *builder.Build();
  EXPECT_THAT(PrepareRequest(program), IsOk());
  return program;
}

Tensor Bytes(int64_t count) { return FromVector(std::vector<uint8_t>(count)); }

TEST(BitsTest, PacksEveryLengthAndEveryTrueByte) {
  std::mt19937 random(1);
  for (int size = 0; size < 300; ++size) {
    std::vector<Bool> bytes(size);
    for (Bool& element : bytes) element.byte = random() % 2 ? random() : 0;
    const Tensor bits = *PackBools(FromVector(bytes));
    const Tensor bools = *UnpackBools(bits, Heap());
    for (int i = 0; i < bits.buffer_size() * 8; ++i) {
      const bool expected = i < size && bytes[i].byte != 0;
      ASSERT_EQ(*bits.buffer.data<uint8_t>(i / 8) >> i % 8 & 1, expected) << size << " " << i;
      if (i < size) ASSERT_EQ(bools.elements<uint8_t>()[i], expected) << size << " " << i;
    }
  }
}

TEST(PrepareRequestTest, PacksMasksAndSharesTheRest) {
  const Tensor x = Bytes(800);
  const Program program = Prepared(MaskedSelect(x, FromVector(std::vector<bool>(800))));
  EXPECT_EQ(program.inputs.at("x").buffer.data(), x.buffer.data());
  EXPECT_EQ(ElementBytes(program.inputs), 800 + 100);
}

TEST(PrepareRequestTest, DropsElementsThatNothingReads) {
  const Program program = Prepared(ReshapeLike(Bytes(6), Bytes(6)));
  EXPECT_FALSE(program.inputs.at("like").has_elements());
  EXPECT_EQ(ElementBytes(program.inputs), 6);
}

TEST(PrepareRequestTest, RefusesAShapeThatOutgrowsItsBuffer) {
  Tensor x = Bytes(6);
  x.shape = {7};
  Program program{.inputs = {{"x", x}}, .outputs = {{"x"}}};
  EXPECT_THAT(PrepareRequest(program),
              IsRefused(Reason::kInvalidTensor, "\"x\": uint8 (7,) takes 7 bytes, but its buffer"));
  program.inputs["x"].shape = {-1};
  EXPECT_THAT(PrepareRequest(program), IsRefused(Reason::kInvalidTensor, "input \"x\""));
}

TEST(ChooseRouteTest, GoesBySize) {
  EXPECT_EQ(ChooseRoute(Prepared(Nonzero(Bytes(kMiB)))), Route::kUnary);
  EXPECT_EQ(ChooseRoute(Prepared(Nonzero(Bytes(kMiB + 1)))), Route::kBidi);
  EXPECT_EQ(ChooseRoute(Prepared(ReshapeLike(Bytes(1), Bytes(8 * kMiB)))), Route::kUnary);
}

TEST(ChooseRouteTest, GoesByEarlierRepliesOfTheSameForm) {
  ReplySizes sizes;
  const auto route = [&](const Expr& value) {
    return ChooseRoute(Prepared(value), sizes.Expected(FormOf(Prepared(value))));
  };
  const uint64_t form = FormOf(Prepared(Load("t")[0]));
  sizes.Note(form, 64);
  EXPECT_EQ(route(Load("t")[7]), Route::kUnary);
  EXPECT_EQ(route(Load("u")[7]), Route::kStream);
  sizes.Note(form, 4 * kMiB);
  for (int small_replies = 0; small_replies < 11; ++small_replies) {
    EXPECT_EQ(route(Load("t")[7]), Route::kStream);
    sizes.Note(form, 64);
  }
  EXPECT_EQ(route(Load("t")[7]), Route::kUnary);
}

TEST(ChooseRouteTest, StreamsFromAResidentButNotToOne) {
  EXPECT_EQ(ChooseRoute(Prepared(Load("t"))), Route::kStream);
  ProgramBuilder builder;
  builder.Store("t", Load("t") + 1);
  EXPECT_EQ(ChooseRoute(*builder.Build()), Route::kUnary);
}

}  // namespace
}  // namespace tensift
