// Reduce, Scan and Accumulate, each beside a loop in the order that its header states.

#include <algorithm>
#include <cstring>
#include <limits>
#include <span>

#include "core/program/definitions.h"
#include "tests/kernels/kernel_test.h"

namespace tensift::kernels {
namespace {

using enum DType;

template <class T>
std::span<const T> ElementsOf(const Bytes& bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <class T>
Bytes BytesOf(const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const uint8_t*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

constexpr Extent kExtents[] = {
    {1, 1, 1},    {1, 16, 1},   {1, 17, 1},  {3, 100, 1}, {2, 4096, 1}, {2, 4097, 1},
    {1, 9001, 1}, {1, 4100, 3}, {2, 300, 4}, {1, 33, 70}, {2, 3, 1100}, {1, 40, 1030},
};

class ReduceTest : public KernelTest {
 protected:
  // Of many magnitudes, so that another order of adding gives another sum.
  template <class T>
  std::vector<T> Terms(int64_t size) {
    std::vector<T> terms(size);
    for (T& term : terms) {
      term = static_cast<T>(random_.Below(2001) - 1000);
      if (std::is_floating_point_v<T>)
        term = term * T(1 << random_.Below(30)) / T(1 + random_.Below(999));
    }
    return terms;
  }

  template <Function kFunction, class T, class Total = T>
  void CheckReduce(DType dtype, DType total, Total identity, const Extent& extent) {
    const auto [outer, length, inner] = extent;
    RandomTape tape(random_, {0, {extent.size()}, true});
    const int bit = tape.AnyRead(kBit);
    const int x = tape.AddRead(
        {dtype}, {sizeof(T), BytesOf(Terms<T>(extent.size())), Layout::Contiguous(extent.size())});
    const int other = tape.AddConstant({dtype}, BytesOf(std::vector(1, static_cast<T>(identity))));
    tape.Add(Choose{}, {dtype}, {bit, x, other});

    Reduce reduce{kFunction, total, {}, PutInputs(tape), extent};
    std::memcpy(reduce.identity.bytes.data(), &identity, sizeof identity);
    const Extent blocks = extent.InBlocksOf(Reduce::kBlock);
    std::vector<Total> expected;
    std::vector<int64_t> trues(blocks.size());
    for (int64_t i = 0; i < blocks.size(); ++i) {
      const int64_t first = i / inner % blocks.length * Reduce::kBlock;
      std::vector<Total> lanes(reduce.lanes(), identity);
      for (int64_t row = first; row < std::min(length, first + Reduce::kBlock); ++row) {
        const int64_t at = (i / inner / blocks.length * length + row) * inner + i % inner;
        Total& lane = lanes[(row - first) % lanes.size()];
        lane = Calculate<Definition<kFunction>, Total>(lane, ElementsOf<T>(tape.result())[at]);
        trues[i] += tape.inputs().at(bit)[at];
      }
      for (size_t half = lanes.size() / 2; half > 0; half /= 2) {
        for (size_t j = 0; j < half; ++j) {
          lanes[j] = Calculate<Definition<kFunction>>(lanes[j], lanes[j + half]);
        }
      }
      expected.push_back(lanes[0]);
    }
    reduce.out = RoomFor(expected);
    if (inner == 1) reduce.trues = RoomFor(trues);
    EXPECT_TRUE(Yields(reduce, reduce.out, expected))
        << RowOf(kFunction).name << " of " << outer << ", " << length << ", " << inner;
    if (!reduce.trues) return;
    EXPECT_TRUE(SameBytes(Fetch(*reduce.trues, trues.size() * sizeof(int64_t)), trues.data()));
  }

  template <class T, class Total>
  void CheckScan(DType dtype, const Extent& extent) {
    const auto [outer, length, inner] = extent;
    const Extent blocks = extent.InBlocksOf(Scan::kBlock);
    const std::vector<T> x = Terms<T>(extent.size());
    const std::vector<Total> carries = Terms<Total>(blocks.size());
    std::vector<T> sums(x.size());
    std::vector<Total> totals(blocks.size(), -Total{0});
    for (int64_t at = 0; at < extent.size(); ++at) {
      const int64_t block = at / inner % length / Scan::kBlock;
      const int64_t place = (at / inner / length * blocks.length + block) * inner + at % inner;
      totals[place] += x[at];
      sums[at] = block % Scan::kBlock == 0 ? totals[place] : totals[place] + carries[place - inner];
    }
    const Scan scan{dtype, extent, Put(x), RoomFor(sums), RoomFor(totals), {Put(carries)}};
    EXPECT_TRUE(Yields(scan, scan.out, sums)) << outer << ", " << length << ", " << inner;
    EXPECT_TRUE(SameBytes(Fetch(scan.totals, totals.size() * sizeof(Total)), totals.data()));
  }

  template <Function kFunction, class Value, class Cell>
  void CheckAccumulate(DType value, DType cell, int64_t size, int64_t block, int64_t table_size) {
    std::vector<int64_t> cells(size);
    for (int64_t& one : cells) one = random_.Below(table_size);
    const std::vector<Value> values = Terms<Value>(size);
    const std::vector<Cell> before = Terms<Cell>(CeilDiv(size, block) * table_size);
    std::vector<Cell> after = before;
    for (int64_t i = 0; i < size; ++i) {
      Cell& total = after[i / block * table_size + cells[i]];
      total = static_cast<Cell>(Calculate<Definition<kFunction>, Value>(total, values[i]));
    }
    const Layout run = Layout::Contiguous(size);
    Cell* tables = Put(before);
    const Accumulate accumulate{kFunction,
                                {{Read{Put(cells), run}, {kInt64}}},
                                {{Read{Put(values), run}, {value}}},
                                size,
                                block,
                                cell,
                                tables,
                                table_size};
    EXPECT_TRUE(Yields(accumulate, tables, after)) << RowOf(kFunction).name << " of " << size;
  }
};

TEST_F(ReduceTest, CombinesLanesInTheFixedOrder) {
  using enum Function;
  for (const Extent& extent : kExtents) {
    CheckReduce<kAdd, float, double>(kFloat32, kFloat64, 0, extent);
    CheckReduce<kAdd, double>(kFloat64, kFloat64, 0.0, extent);
    CheckReduce<kMultiply, int64_t>(kInt64, kInt64, int64_t{1}, extent);
    CheckReduce<kMinimum, int8_t>(kInt8, kInt8, int8_t{127}, extent);
    CheckReduce<kMaximum, float>(kFloat32, kFloat32, -std::numeric_limits<float>::infinity(),
                                 extent);
  }
  CheckReduce<kAdd, double>(kFloat64, kFloat64, 0.0, {1, LargeSize(8), 1});
}

TEST_F(ReduceTest, ScansEachBlockAndAddsItsCarry) {
  for (const Extent& extent : kExtents) {
    CheckScan<int64_t, int64_t>(kInt64, extent);
    CheckScan<float, double>(kFloat32, extent);
    CheckScan<double, double>(kFloat64, extent);
  }
}

TEST_F(ReduceTest, AccumulatesRepeatsInOrder) {
  using enum Function;
  for (const auto& [size, block, cells] :
       {std::array<int64_t, 3>{1, 1, 1}, {700, 700, 3}, {1500, 400, 50}, {90, 90, 5000}}) {
    CheckAccumulate<kAdd, float, float>(kFloat32, kFloat32, size, block, cells);
    CheckAccumulate<kAdd, double, float>(kFloat64, kFloat32, size, block, cells);
    CheckAccumulate<kMultiply, int64_t, int8_t>(kInt64, kInt8, size, block, cells);
    CheckAccumulate<kMinimum, int16_t, int16_t>(kInt16, kInt16, size, block, cells);
    CheckAccumulate<kMaximum, double, double>(kFloat64, kFloat64, size, block, cells);
  }
  CheckAccumulate<kAdd, double, double>(kFloat64, kFloat64, LargeSize(8), LargeSize(8), 9000);
}

}  // namespace
}  // namespace tensift::kernels
