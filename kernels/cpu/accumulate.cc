#include <algorithm>
#include <cstring>
#include <utility>

#include "core/program/definitions.h"
#include "kernels/cpu/cast.h"
#include "kernels/cpu/interpreter.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/scalar_loops.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

// The positions whose cells and values are held at a time.
constexpr int64_t kCellTile = 384;
// A thread works on a copy of a table this small, so that it shares no cache line with the next.
constexpr int64_t kOwnTableBytes = 8 * kKiB;

using CellLoop = void (*)(const int64_t* cells, const void* values, int64_t size, void* table);

template <Function kFunction>
CellLoop CellLoopFor(DType dtype) {
  return VisitDType(dtype, []<class T>(T) -> CellLoop {
    if constexpr (WorksIn<Definition<kFunction>, T>) {
      return [](const int64_t* cells, const void* values, int64_t size, void* table) {
        for (int64_t i = 0; i < size; ++i) {
          T& cell = static_cast<T*>(table)[cells[i]];
          cell = Calculate<Definition<kFunction>>(cell, static_cast<const T*>(values)[i]);
        }
      };
    }
    return nullptr;
  });
}

// For a table of the values' own dtype.
CellLoop CellLoopOf(Function function, DType dtype) {
  using enum Function;
  if (function == kAdd) return CellLoopFor<kAdd>(dtype);
  if (function == kMultiply) return CellLoopFor<kMultiply>(dtype);
  return function == kMinimum ? CellLoopFor<kMinimum>(dtype) : CellLoopFor<kMaximum>(dtype);
}

// For any other, one position at a time.
void AccumulateByCasting(const Accumulate& work, const int64_t* cells, const void* values,
                         int64_t size, void* table) {
  const DType dtype = work.values.back().type.dtype;
  const simd::Loop calculate = LoopOf(work.function, dtype);
  const auto caster = [](DType from, DType to) {
    return [=, loop = simd::CastLoop(from, to)](const void* x, void* out) {
      loop != nullptr ? loop(x, nullptr, nullptr, 1, out) : CastIndirectly(from, x, 1, to, out);
    };
  };
  const auto to_number = caster(work.dtype, dtype);
  const auto to_cell = caster(dtype, work.dtype);
  for (int64_t i = 0; i < size; ++i) {
    alignas(16) std::byte number[sizeof(Constant::bytes)];
    std::byte* const cell = At(table, cells[i], Width(work.dtype));
    to_number(cell, number);
    calculate(number, At(values, i, Width(dtype)), nullptr, 1, number);
    to_cell(number, cell);
  }
}

}  // namespace

// A block's positions go in order, so each turn takes one piece of every block.
void Run(const Accumulate& accumulate, Pieces& pieces) {
  const auto& [function, cell_tape, value_tape, size, block, dtype, tables, table_size] =
      accumulate;
  const CellLoop loop =
      value_tape.back().type.dtype == dtype ? CellLoopOf(function, dtype) : nullptr;
  const JoinedTape joined_cells(cell_tape);
  const JoinedTape joined_values(value_tape);
  const int64_t table_bytes = table_size * Width(dtype);
  const auto take = [&](int64_t begin, int64_t end, void* table) {
    Interpreter of_cells(joined_cells, size);
    Interpreter of_values(joined_values, size);
    alignas(64) std::byte values[kCellTile * sizeof(Constant::bytes)];
    alignas(64) std::byte copy[kOwnTableBytes];
    void* const own = table_bytes <= kOwnTableBytes ? std::memcpy(copy, table, table_bytes) : table;
    ForEachTile(begin, end, kCellTile, [&](int64_t first, int64_t all) {
      of_cells.Stream(first, all, [&](const void* tile, int64_t count) {
        const auto* cells = static_cast<const int64_t*>(tile);
        of_values.Run(std::exchange(first, first + count), count, values);
        if (loop != nullptr) return loop(cells, values, count, own);
        AccumulateByCasting(accumulate, cells, values, count, own);
      });
    });
    if (own != table) std::memcpy(table, own, table_bytes);
  };
  constexpr int64_t kPiece = PieceSize(sizeof(int64_t));
  for (int64_t done = 0; done < std::min(block, size) && pieces.ok(); done += kPiece) {
    pieces.ForEach(CeilDiv(size, block), [&](int64_t i) {
      const int64_t end = std::min(size, i * block + std::min(block, done + kPiece));
      take(i * block + done, end, At(tables, i * table_size, Width(dtype)));
    });
  }
}

}  // namespace tensift::kernels::cpu
