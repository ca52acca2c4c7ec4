// Evaluate: each action alone, each form of result, and whole tapes.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "tests/kernels/kernel_test.h"
#include "tests/kernels/tapes.h"
#include "tests/nans.h"

namespace tensift::kernels {
namespace {

using enum DType;
using testing::AssertionResult;

constexpr DType kOneOfEachWidth[] = {kUInt8, kInt16, kFloat32, kFloat64, kComplex128};

// Where a tape's elements go.
struct Sink {
  Layout layout;
  std::optional<TestMask> mask;
  std::optional<int> over;  // The place of a Read with this layout, whose buffer is written.
};

class TapeTest : public KernelTest {
 protected:
  // Whether the tape's result arrives in a contiguous buffer.
  AssertionResult Runs(const TestTape& tape) {
    const Layout all = Layout::Contiguous(tape.size());
    if (!tape.type().is_bit) return Runs(tape, {all});
    const std::vector<uint64_t> expected = Words(tape.result());
    uint64_t* words = RoomFor(expected);
    return Yields(Evaluate{PutInputs(tape), words, all}, words, expected) << ", for " << tape;
  }

  // Whether it arrives at `sink`, and every other byte there stays as it was.
  AssertionResult Runs(const TestTape& tape, const Sink& sink) {
    const DType dtype = tape.type().dtype;
    const int width = Width(dtype);
    Bytes expected =
        sink.over ? tape.inputs().at(*sink.over) : random_.Noise(Reach(sink.layout) * width);
    Evaluate evaluate{PutInputs(tape), Put(expected, width), sink.layout};
    if (sink.over) std::get<Read>(evaluate.tape[*sink.over].action).data = evaluate.out;
    if (sink.mask) evaluate.mask = Put(*sink.mask);
    Bytes actual = Launch(evaluate, evaluate.out, std::ssize(expected));

    std::vector<int64_t> written =
        sink.mask ? sink.mask->TruePositions() : Offsets(Layout::Contiguous(tape.size()));
    const Bytes results = Take(tape.result(), width, written);
    for (int64_t& position : written) position = sink.layout.OffsetOf(position);
    Deposit(results, width, written, expected);
    if (!tape.OnlyMoves()) {
      for (Bytes* x : {&actual, &expected}) {
        Deposit(WithOneNaN(Take(*x, width, written), dtype), width, written, *x);
      }
    }
    return SameBytes(actual, expected.data())
           << ", stored " << Describe(sink.layout)
           << (sink.mask ? "under a mask " + Describe(sink.mask->layout) : "") << "for " << tape;
  }

  AssertionResult Casts(Type from, const Bytes& x, Type to) {
    const int width = Width(from.dtype);
    TestTape tape(std::ssize(x) / width);
    tape.Add(Cast{}, to, {tape.AddRead(from, {width, x, Layout::Contiguous(tape.size())})});
    return Runs(tape);
  }

  // Runs `action` on operands of one type: Reads of many layouts, and Constants on either side.
  void Sweep(const Action& action, int arity, Type operand, Type result) {
    std::vector<Case> cases;
    for (const int64_t size : {1, 63, 64, 65, 4999}) cases.push_back({0, {size}, true});
    for (int i = 0; i < 4; ++i) cases.push_back({0, random_.SmallShape(3, 6000), false});
    if (operand.dtype == kFloat64) cases.push_back({0, {LargeSize(8) / 2}, false});
    const auto check = [&](const Case& test, std::optional<int> constant) {
      RandomTape tape(random_, test);
      absl::InlinedVector<int, 3> places;
      for (int i = 0; i < arity; ++i) {
        places.push_back(i == constant ? tape.AnyConstant(operand) : tape.AnyRead(operand));
      }
      tape.Add(action, result, places);
      EXPECT_TRUE(Runs(tape));
    };
    for (const Case& test : cases) check(test, std::nullopt);
    for (int constant = 0; constant < arity; ++constant) check({0, {777}, true}, constant);
  }

  // Adds a few instructions that make a new value of `x`.
  static void Update(RandomTape& tape, int x) {
    const Type type = tape.tape()[x].type;
    if (Applies(Function::kAdd, type.dtype)) {
      tape.Add(Function::kAdd, type, {x, tape.AnyConstant(type)});
    } else {
      tape.Add(Choose{}, type, {tape.AnyRead(kBit), x, tape.AnyConstant(type)});
    }
  }

  // The most that a result differs from the C library's, in units of its last place.
  template <class T>
  double WorstError(Function function, DType dtype) {
    constexpr int64_t kSize = 1500;
    TestTape tape(kSize);
    absl::InlinedVector<int, 3> places;
    for (int i = 0; i < RowOf(function).arity; ++i) {
      Bytes x = random_.Numbers(dtype, kSize);
      std::generate_n(reinterpret_cast<T*>(x.data()), kSize / 2, [&] {
        return static_cast<T>(random_.Below(200001) - 100000) / T(1 << random_.Below(20));
      });
      places.push_back(tape.AddRead({dtype}, {sizeof(T), x, Layout::Contiguous(kSize)}));
    }
    tape.Add(function, {dtype}, places);
    void* out = RoomFor(tape.result(), sizeof(T));
    const Bytes actual =
        Launch(Evaluate{PutInputs(tape), out, Layout::Contiguous(kSize)}, out, kSize * sizeof(T));
    double worst = 0;
    for (int64_t i = 0; i < kSize; ++i) {
      const T ours = reinterpret_cast<const T*>(actual.data())[i];
      const T right = reinterpret_cast<const T*>(tape.result().data())[i];
      if (ours == right || (std::isnan(ours) && std::isnan(right))) continue;
      if (!std::isfinite(ours) || !std::isfinite(right)) return INFINITY;
      const T place = std::abs(right) - std::nextafter(std::abs(right), T{-1});
      worst = std::max<double>(worst, std::abs(ours - right) / place);
    }
    return worst;
  }
};

TEST_F(TapeTest, RunsTheExampleInItsHeader) {
  const auto bytes = []<class T>(std::vector<T> values) {
    const auto* first = reinterpret_cast<const uint8_t*>(values.data());
    return Bytes(first, first + values.size() * sizeof(T));
  };
  TestTape tape(3);
  tape.AddRead({kFloat32}, {4, bytes(std::vector{0.0F, 3.0F, -1.0F}), Layout::Contiguous(3)});
  tape.AddConstant({kFloat32}, bytes(std::vector{1.0F}));
  tape.Add(Function::kSubtract, {kFloat32}, {0, 1});
  tape.Add(Function::kMultiply, {kFloat32}, {2, 2});
  tape.Add(Cast{}, {kFloat64}, {3});
  tape.AddRead({kFloat64}, {8, bytes(std::vector{1.5, 4.0, 4.5}), Layout::Contiguous(3)});
  tape.Add(Relation::kLess, kBit, {4, 5});
  EXPECT_EQ(tape.result(), (Flags{1, 0, 1}));
  EXPECT_TRUE(Runs(tape));
}

TEST_F(TapeTest, CastAgreesWithConvertForEveryPair) {
  for (const DType from : kAllDTypes) {
    for (const DType to : kAllDTypes) {
      if (from == to) continue;
      for (const int64_t size : {1 + random_.Below(70), 2100 + random_.Below(70)}) {
        EXPECT_TRUE(Casts({from}, random_.Numbers(from, size), {to}));
      }
    }
  }
  EXPECT_TRUE(Casts({kInt16}, random_.Numbers(kInt16, LargeSize(8)), {kFloat64}));
  EXPECT_TRUE(Casts({kComplex128}, random_.Numbers(kComplex128, LargeSize(16)), {kInt8}));
}

TEST_F(TapeTest, CastIsRightForEveryHalfAndBetweenEachTwo) {
  Bytes halves(2 << 16);
  std::iota(reinterpret_cast<uint16_t*>(halves.data()),
            reinterpret_cast<uint16_t*>(halves.data()) + (1 << 16), 0);
  for (const DType half : {kFloat16, kBFloat16}) {
    EXPECT_TRUE(Casts({half}, halves, {kFloat32}));
    Bytes floats = Converted(halves, half, kFloat32);
    auto* values = reinterpret_cast<float*>(floats.data());
    for (int i = 0; i + 1 < 1 << 16; ++i) values[i] += (values[i + 1] - values[i]) / 2;
    EXPECT_TRUE(Casts({kFloat32}, floats, {half}));
  }
}

TEST_F(TapeTest, CastMakesBitsOfEveryDTypeAndBoolsOfBits) {
  for (const DType dtype : kAllDTypes) Sweep(Cast{}, 1, {dtype}, kBit);
  Sweep(Cast{}, 1, kBit, {kBool});
}

TEST_F(TapeTest, RelationsAgreeWithHolds) {
  using enum Relation;
  for (const DType dtype : kAllDTypes) {
    if (!IsComparable(dtype)) continue;
    for (const Relation relation : {kEqual, kNotEqual, kLess, kLessEqual}) {
      Sweep(relation, 2, {dtype}, kBit);
    }
  }
}

TEST_F(TapeTest, FunctionsAgreeWithCalculate) {
  for (const Function function : kAllFunctions) {
    for (const DType dtype : kAllDTypes) {
      if (!Applies(function, dtype) || IsApproximate(function, dtype)) continue;
      if (function <= Function::kMaximum) {
        Sweep(function, RowOf(function).arity, {dtype}, {dtype});
        continue;
      }
      RandomTape tape(random_, {0, {300 + random_.Below(64)}, true});
      absl::InlinedVector<int, 3> places(RowOf(function).arity);
      for (int& place : places) place = tape.AnyRead({dtype});
      tape.Add(function, {dtype}, places);
      EXPECT_TRUE(Runs(tape));
    }
  }
}

// logaddexp is a sum, whose terms may cancel.
TEST_F(TapeTest, LibraryFunctionsAreWithinFourLastPlaces) {
  for (const Function function : kAllFunctions) {
    if (!IsApproximate(function, kFloat32) || function == Function::kLogaddexp) continue;
    EXPECT_LE(WorstError<float>(function, kFloat32), 4) << RowOf(function).name;
    EXPECT_LE(WorstError<double>(function, kFloat64), 4) << RowOf(function).name;
  }
}

TEST_F(TapeTest, RampsCountThroughAnyLayout) {
  for (int i = 0; i < 40; ++i) {
    const Layout layout = random_.View(random_.SmallShape(4, 5000), /*may_repeat=*/true);
    TestTape tape(layout.size());
    tape.Add(Ramp{layout}, {kInt64}, {});
    ASSERT_TRUE(Runs(tape));
  }
}

TEST_F(TapeTest, ReinterpretKeepsTheBitsWhileItsOperandIsUsedAgain) {
  for (const auto& [from, to] : {std::pair(kFloat8E5M2, kInt8),
                                 {kFloat16, kUInt16},
                                 {kUInt32, kInt32},
                                 {kComplex64, kInt64}}) {
    RandomTape tape(random_, {0, {777}, true});
    const int x = tape.AnyRead({from});
    const int bits = tape.Add(Reinterpret{}, {to}, {x});
    tape.Add(Function::kBitwiseXor, {to}, {tape.Add(Cast{}, {to}, {x}), bits});
    ASSERT_TRUE(Runs(tape));
  }
}

TEST_F(TapeTest, SearchCountsWhatComesBefore) {
  const auto check = [&]<class T>(T, DType dtype) {
    for (const int64_t count : {0, 1, 2, 3, 7, 64, 301}) {
      Bytes sorted = random_.Numbers(dtype, count);
      const std::span elements(reinterpret_cast<T*>(sorted.data()), count);
      const auto nans = std::ranges::partition(elements, [](T x) { return !std::isnan(x); });
      std::sort(elements.begin(), nans.begin());
      Bytes x = random_.Numbers(dtype, 100);
      x.insert(x.end(), sorted.begin(), sorted.end());
      for (const bool counts_equals : {false, true}) {
        TestTape tape(100 + count);
        tape.AddSearch(sorted, counts_equals,
                       tape.AddRead({dtype}, {sizeof(T), x, Layout::Contiguous(tape.size())}));
        EXPECT_TRUE(Runs(tape));
        if (sizeof(T) == 8)
          EXPECT_TRUE(Runs(tape, {.layout = Layout::Contiguous(tape.size()), .over = 0}));
      }
    }
  };
  check(uint8_t{}, kUInt8);
  check(int64_t{}, kInt64);
  check(float{}, kFloat32);
  check(double{}, kFloat64);
}

TEST_F(TapeTest, GatesCombineBitsOfAnyLayout) {
  for (const Gate gate : {Gate::kAnd, Gate::kOr, Gate::kXor}) Sweep(gate, 2, kBit, kBit);
}

TEST_F(TapeTest, GatesCombineBroadcastBits) {
  std::vector<Case> cases = random_.Cases();
  std::erase_if(cases, [](const Case& test) { return test.width < 8; });
  cases.push_back({1, {2900, 2901}, true, 0b01, Pattern::kHalf});  // Two pieces of words.
  for (const Case& test : cases) {
    const TestMask a = random_.Mask(test);
    const TestMask b = random_.Mask({1, test.shape, true, random_.Next(), Pattern::kHalf});
    TestTape tape(test.size());
    tape.Add(
        static_cast<Gate>(random_.Below(3)), kBit,
        {tape.AddRead(kBit, {1, a.bits, a.layout}), tape.AddRead(kBit, {1, b.bits, b.layout})});
    ASSERT_TRUE(Runs(tape));
  }
}

// ~a | b, which is true wherever both are false, as they may be past the end.
TEST_F(TapeTest, SpareBitsAreZero) {
  std::vector<int64_t> lengths = Lengths();
  lengths.insert(lengths.end(), {1 << 17, (1 << 17) + 1, (1 << 17) + 300});
  for (const int64_t size : lengths) {
    for (const int64_t offset : {0, 5, 64}) {
      RandomTape tape(random_, {0, {size}, true});
      const int a = tape.AnyRead(kBit, {offset, {{size, 1}}});
      const int not_a = tape.Add(Gate::kXor, kBit, {a, tape.AddConstant(kBit, {1})});
      tape.Add(Gate::kOr, kBit, {not_a, tape.AnyRead(kBit)});
      ASSERT_TRUE(Runs(tape));
    }
  }
}

TEST_F(TapeTest, ChooseKeepsTheBitsOfEveryDType) {
  for (const DType dtype : kAllDTypes) {
    for (int constants = 0; constants < 8; ++constants) {
      RandomTape tape(random_, {0, random_.SmallShape(3, 3000), random_.Below(2) == 0});
      const auto leaf = [&](int i, Type type) {
        return constants >> i & 1 ? tape.AnyConstant(type) : tape.AnyRead(type);
      };
      tape.Add(Choose{}, {dtype}, {leaf(0, kBit), leaf(1, {dtype}), leaf(2, {dtype})});
      ASSERT_TRUE(Runs(tape));
    }
  }
}

TEST_F(TapeTest, AReadOrAConstantIsAWholeTape) {
  for (const Type type : {kBit, {kBool}, {kFloat16}, {kFloat32}, {kComplex64}, {kComplex128}}) {
    for (int i = 0; i < 12; ++i) {
      RandomTape tape(random_, {0, random_.SmallShape(3, 6000), i % 2 == 0});
      i % 3 == 0 ? tape.AnyConstant(type) : tape.AnyRead(type);
      ASSERT_TRUE(Runs(tape));
    }
  }
}

TEST_F(TapeTest, EveryShortLength) {
  for (const DType dtype : kOneOfEachWidth) {
    for (const int64_t size : Lengths()) {
      RandomTape tape(random_, {0, {size}, true});
      Update(tape, tape.AnyRead({dtype}));
      ASSERT_TRUE(Runs(tape));
      const int updated = static_cast<int>(tape.tape().size()) - 1;
      tape.Add(Relation::kLess, kBit, {updated, tape.AnyRead({dtype})});
      ASSERT_TRUE(Runs(tape));
    }
  }
}

// A column's buffer ends with its last element, so a load of the whole last row would be caught.
TEST_F(TapeTest, ReadsAndWritesColumnsOfShortRows) {
  for (const DType dtype : kOneOfEachWidth) {
    for (const int64_t columns : {2, 3, 4}) {
      for (const int64_t rows : {1, 2, 15, 16, 17, 63, 64, 65, 128, 1024, 4099}) {
        for (int64_t column = 0; column < columns; ++column) {
          const Layout layout{column, {{rows, columns}}};
          RandomTape tape(random_, {0, {rows}, true});
          const int x = tape.AnyRead({dtype}, layout);
          Update(tape, x);
          ASSERT_TRUE(Runs(tape));
          ASSERT_TRUE(Runs(tape, {.layout = layout, .over = x}));
        }
      }
    }
  }
}

// Plain, row, column and other masks, over contiguous and strided elements, new and in place.
TEST_F(TapeTest, StoresOnlyWhereTheMaskIsTrue) {
  for (const Case& test : random_.Cases()) {
    const DType dtype = kOneOfEachWidth[std::countr_zero<unsigned>(test.width)];
    if (test.size() > LargeSize(8)) continue;
    Sink sink{random_.Elements(test, /*may_repeat=*/false).layout, random_.Mask(test)};
    RandomTape tape(random_, test);
    if (random_.Below(2)) sink.over = tape.AnyRead({dtype}, sink.layout);
    Update(tape, sink.over ? *sink.over : tape.AnyRead({dtype}));
    ASSERT_TRUE(Runs(tape, sink)) << test;
  }
}

TEST_F(TapeTest, WritesOverAReadOfAnotherDTypeAsWide) {
  for (const auto& [from, to] :
       {std::pair(kInt8, kBool), {kFloat16, kInt16}, {kInt32, kFloat32}, {kComplex64, kFloat64}}) {
    for (const bool contiguous : {true, false}) {
      const Case test{1, {70, 131}, contiguous};
      const Layout layout = random_.Elements(test, /*may_repeat=*/false).layout;
      RandomTape tape(random_, test);
      const int x = tape.AnyRead({from}, layout);
      tape.Add(Cast{}, {to}, {x});
      ASSERT_TRUE(Runs(tape, {.layout = layout, .over = x}));
    }
  }
}

// The CPU joins such bounds into one loop.
TEST_F(TapeTest, BoundsAnywhereInAConjunction) {
  for (int round = 0; round < 300; ++round) {
    const Type type{std::array{kUInt8, kInt32, kFloat32, kFloat64, kComplex64}[round % 5]};
    RandomTape tape(random_, {0, {1 + random_.Below(700)}, true});
    const int reads[] = {tape.AnyRead(type), tape.AnyRead(type)};
    std::vector<int> terms;
    for (int i = 0, count = 2 + random_.Below(5); i < count; ++i) {
      absl::InlinedVector<int, 3> sides = {reads[i < 2 ? i : random_.Below(2)],
                                           tape.AnyConstant(type)};
      if (random_.Below(2) == 0) std::swap(sides[0], sides[1]);
      const Relation relation = std::array{Relation::kLess, Relation::kLessEqual, Relation::kLess,
                                           Relation::kNotEqual}[random_.Below(4)];
      terms.push_back(tape.Add(relation, kBit, sides));
      if (random_.Below(8) == 0) terms.push_back(terms.back());
    }
    while (terms.size() > 1) {
      std::swap(terms[random_.Below(std::ssize(terms))], terms.back());
      const int taken = terms.back();
      terms.pop_back();
      int& other = terms[random_.Below(std::ssize(terms))];
      other = tape.Add(random_.Below(6) == 0 ? Gate::kOr : Gate::kAnd, kBit, {taken, other});
      if (random_.Below(12) == 0) terms.push_back(int{other});
    }
    ASSERT_TRUE(Runs(tape));
  }
}

// And such squares, unless a part is needed alone too.
TEST_F(TapeTest, SumsOfSquaredDifferences) {
  for (int round = 0; round < 90; ++round) {
    const Type type{std::array{kInt16, kFloat32, kFloat64}[round % 3]};
    RandomTape tape(random_, {0, {1 + random_.Below(700)}, true});
    int sum = tape.AnyRead(type);
    for (int i = 0; i < 3; ++i) {
      const int from = random_.Below(4) == 0 ? sum : tape.AnyRead(type);
      const int gap = tape.Add(Function::kSubtract, type, {from, tape.AnyConstant(type)});
      const int square = tape.Add(Function::kMultiply, type, {gap, gap});
      sum = random_.Below(2) == 0 ? tape.Add(Function::kAdd, type, {sum, square})
                                  : tape.Add(Function::kAdd, type, {square, sum});
      if (const int again = random_.Below(6); again < 2) {
        sum = tape.Add(Function::kAdd, type, {sum, again == 0 ? gap : square});
      }
    }
    ASSERT_TRUE(Runs(tape));
  }
}

// And sums of widened floats, likewise.
TEST_F(TapeTest, SumsOfWidenedFloats) {
  for (int round = 0; round < 60; ++round) {
    RandomTape tape(random_, {0, {1 + random_.Below(700)}, true});
    int sum = tape.AnyConstant({kFloat64});
    for (int i = 0; i < 5; ++i) {
      const int before = sum;
      const int wide =
          tape.Add(Cast{}, {kFloat64}, {tape.AnyRead({random_.Below(6) == 0 ? kInt32 : kFloat32})});
      sum = tape.Add(Function::kAdd, {kFloat64}, {sum, wide});
      if (const int again = random_.Below(8); again < 2) {
        sum = tape.Add(Function::kAdd, {kFloat64}, {sum, again == 0 ? before : wide});
      }
    }
    ASSERT_TRUE(Runs(tape));
  }
}

TEST_F(TapeTest, RandomTapes) {
  for (int i = 0; i < 600; ++i) {
    const Shape shape = i % 200 == 1 ? Shape{LargeSize(8) / 3, 3} : random_.SmallShape(4, 5000);
    const Case test{1, shape, random_.Below(2) == 0, random_.Next(), Pattern::kHalf};
    const Type type = i % 4 == 0 ? kBit : Type{kAllDTypes[random_.Below(kAllDTypes.size())]};
    Sink sink{random_.Elements(test, /*may_repeat=*/false).layout};
    if (random_.Below(2)) sink.mask = random_.Mask(test);
    RandomTape tape(random_, test);
    const int length = 1 + random_.Below(kMaxInstructions);
    if (!type.is_bit && length > 3 && random_.Below(3) == 0) {
      sink.over = tape.AnyRead(type, sink.layout);
      const int other = tape.AnyExpression(type, length - 3);
      tape.Add(Choose{}, type, {tape.AnyConstant(kBit), *sink.over, other});
    } else {
      tape.AnyExpression(type, length);
    }
    ASSERT_TRUE(type.is_bit ? Runs(tape) : Runs(tape, sink)) << "tape " << i;
  }
}

// All the values are made before any is used.
TEST_F(TapeTest, TheLongestTapeWithTheMostLiveValues) {
  constexpr int kValues = 29;
  for (const DType dtype : kOneOfEachWidth) {
    for (const bool contiguous : {true, false}) {
      RandomTape tape(random_, {0, {37, 41}, contiguous});
      for (int i = 0; i < kMaxReads; ++i) tape.AnyRead({dtype});
      for (int i = kMaxReads; i < kValues; ++i) tape.AnyConstant({dtype});
      // Each round takes in three more values, and the last of them is a Read.
      int chosen = 0;
      for (int round = 1; round <= 9; ++round) {
        const int bit = tape.Add(Relation::kLess, kBit, {round + 9, round + 18});
        chosen = tape.Add(Choose{}, {dtype}, {bit, chosen, round});
      }
      tape.Add(Relation::kLessEqual, kBit, {chosen, kValues - 1});
      ASSERT_EQ(tape.tape().size(), kMaxInstructions);
      ASSERT_TRUE(Runs(tape));
    }
  }
}

TEST_F(TapeTest, TheMostReadsWithManyAxesEach) {
  const Shape shape(11, 2);
  const Case test{1, shape, false, 0b10101010101, Pattern::kHalf};
  RandomTape tape(random_, test);
  int sum = tape.AnyRead({kInt16});
  for (int i = 1; i < kMaxReads; ++i) {
    sum = tape.Add(Function::kAdd, {kInt16}, {sum, tape.AnyRead({kInt16})});
  }
  EXPECT_TRUE(Runs(tape, {random_.View(shape, /*may_repeat=*/false), random_.Mask(test)}));
}

}  // namespace
}  // namespace tensift::kernels
