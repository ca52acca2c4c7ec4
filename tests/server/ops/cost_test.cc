// What programs cost in memory and work. A rehearsal is the real lowering, so it shows that.

#include "core/program/expression.h"
#include "core/program/program_builder.h"
#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

constexpr int64_t kCount = 1 << 24;
constexpr int64_t kMaskBytes = kCount / 8 + kCount / 64 + 8;  // With its counts.

// Every resident is 64 MiB of float32, but for the 16 MiB of "bytes".
Forecast CostOfProgram(const ProgramBuilder& builder) {
  Holdings holdings;
  for (const char name : std::string_view("abcdefgh")) {
    holdings.residents[std::string(1, name)] = {kFloat32, {kCount}};
  }
  holdings.residents["rows"] = {kFloat32, {kCount / 4, 4}};
  holdings.residents["bytes"] = {kUInt8, {kCount}};
  return Foresee(builder.Build().value(), holdings).value();
}

Forecast Fetching(const std::vector<Expr>& values) {
  ProgramBuilder builder;
  for (const Expr& value : values) builder.Output(value);
  return CostOfProgram(builder);
}

Forecast Storing(const std::string& name, const Expr& value) {
  ProgramBuilder builder;
  builder.Store(name, value);
  return CostOfProgram(builder);
}

TEST(CostTest, AQuestionNeedsOnlyItsMask) {
  Expr distance = 0;
  for (const int64_t axis : {0, 1, 2}) {
    const Expr gap = Load("rows")[{Slice{}, axis}] - 0.5;
    distance = distance + gap * gap;
  }
  EXPECT_LT(Fetching({CountNonzero(distance < 0.01)}).worst_bytes, kMaskBytes / 4 + kKiB);
}

TEST(CostTest, APartOfAComputedValueIsAllThatIsComputed) {
  const Expr doubled = Load("rows") * 2 + 1;
  EXPECT_LT(Fetching({doubled[5], Reshape(doubled, {-1})[Slice{.stop = 9}]}).work_bytes, kKiB);
  EXPECT_LT(Fetching({doubled[Full({3}, 7)]}).work_bytes, kKiB);
}

TEST(CostTest, CountsAlongAShortAxisCostWhatTheyWrite) {
  const Forecast forecast = Fetching({CountNonzero(Reshape(Load("bytes"), {-1, 1}), {1})});
  EXPECT_GE(forecast.work_bytes, 8 * kCount);
}

TEST(CostTest, ASelectFromASumOfManyTensorsDoesNotSelectFromEach) {
  Expr sum = Load("a");
  for (const char* name : {"b", "c", "d", "e", "f", "g", "h"}) sum = sum + Load(name);
  EXPECT_LE(Fetching({sum[Load("a") > 0]}).worst_bytes, 128 * kMiB + kMaskBytes);
}

TEST(CostTest, ASelectFromAMaskMovesBytesAndNotFloats) {
  const Expr rows = Load("rows");
  const Expr picked = (rows > 0.5)[rows[{Slice{}, 0}] > 0];
  EXPECT_LT(Fetching({CountNonzero(picked)}).worst_bytes, 40 * kMiB);
}

TEST(CostTest, AValueDoesNotHoardItsTemporaries) {
  const Expr index = Cast(Load("bytes"), kInt32);
  Expr sum = 0;
  Expr patched = Load("bytes");
  for (int k = 0; k < 60; ++k) {
    if (k < 12) sum = sum + Load("a")[Cast(index - k, kInt64)];
    patched = SetItem(patched, {Load("a") == k}, k);
  }
  // Three terms, and one index with its offsets.
  EXPECT_LT(Fetching({sum}).worst_bytes, (3 * 64 + 2 * 128 + 8) * kMiB);
  EXPECT_LT(Fetching({patched}).worst_bytes, 56 * kMiB);
}

TEST(CostTest, ALongFormulaWithManyReadersIsComputedOnce) {
  const Expr a = Load("a");
  const Expr label = Cast(Cast((a * 3 + 1) / (a + 2) * 15, kFloat16), kInt32);
  std::vector<Expr> counts;
  counts.reserve(20);
  for (int k = 0; k < 20; ++k) counts.push_back(CountNonzero(label == k));
  EXPECT_LT(Fetching(counts).work_bytes, 10 * Fetching({counts[0]}).work_bytes);
}

TEST(CostTest, ReadingAcrossAnEarlierWriteTakesABitForEachElement) {
  const Expr first = SetItem(Load("bytes"), {Slice{0, 2}}, 7);
  const Expr second = SetItem(first, {Slice{1, 3}}, first[Slice{1, 3}] + 1);
  EXPECT_LT(Storing("bytes", second).worst_bytes, kCount / 8 + kKiB);
}

TEST(CostTest, ManyPassesOverAResidentDoNotAllFallInItsCommit) {
  const auto after_many = [](const Index<Expr>& index, const Expr& value) {
    Expr x = Load("a");
    for (int i = 0; i < 100; ++i) x = SetItem(x, index, value);
    return Storing("a", x);
  };
  const Expr quotient = Load("b") / Load("c") / Load("d");
  EXPECT_LT(after_many({Slice{}}, quotient).work_bytes, 512 * kMiB) << "they become one tape";
  EXPECT_GE(after_many({Slice{1}}, quotient[Slice{1}]).least_bytes, 64 * kMiB) << "or go to a copy";
}

TEST(CostTest, AnAssignmentAtAGuessedPlaceIsNotTakenForFree) {
  const Expr rows = Reshape(Load("a"), {2, -1});
  const Expr moved = SetItem(rows, {Full({}, 0)}, rows[Full({}, 1)]);
  EXPECT_FALSE(Storing("a", moved).complete);
}

}  // namespace
}  // namespace tensift::ops
