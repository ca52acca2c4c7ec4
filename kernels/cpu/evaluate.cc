// Where a tape's results go.

#include <algorithm>
#include <variant>

#include "kernels/cpu/interpreter.h"
#include "kernels/cpu/row_mask.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/strided.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

// Few enough that a column's lines are still in the first-level cache when it is written.
constexpr int64_t kStridedTile = 256;

// A piece touches about kPieceBytes of its widest values.
int64_t PieceSizeOf(const Tape& tape) {
  int64_t size = 8 * kPieceBytes;
  for (const Instruction& instruction : tape) {
    if (!instruction.type.is_bit) size = std::min(size, PieceSize(Width(instruction.type.dtype)));
  }
  return size;
}

// Tiles in which the mask has no true bit are not computed.
void EvaluateUnderMask(const Evaluate& evaluate, const Layout& to, Pieces& pieces) {
  const int width = Width(evaluate.tape.back().type.dtype);
  const RowMask mask(width, *evaluate.mask);
  const JoinedTape joined(evaluate.tape);
  mask.Split(pieces, [&](int64_t begin, int64_t end) {
    Interpreter interpreter(joined, to.size());
    alignas(64) std::byte fresh[kTileBytes];
    alignas(64) std::byte staged[kTileBytes];
    const auto write = [&](int64_t first_row, int64_t rows, const uint64_t* words) {
      const int64_t first = first_row * mask.row_size();
      const int64_t count = rows * mask.row_size();
      interpreter.Run(first, count, fresh);
      if (to.IsRun()) {
        return simd::Blend(mask.row_bytes(), fresh, words, rows,
                           At(evaluate.out, to.offset + first, width));
      }
      ReadStrided(width, evaluate.out, to, first, count, staged);
      simd::Blend(mask.row_bytes(), fresh, words, rows, staged);
      WriteStrided(width, evaluate.out, to, first, count, staged);
    };
    mask.ForEachTrueTile(begin, end, /*in_place=*/false, write);
  });
}

}  // namespace

void Run(const Evaluate& evaluate, Pieces& pieces) {
  const Layout to = evaluate.out_layout.Merged();
  if (evaluate.mask) return EvaluateUnderMask(evaluate, to, pieces);

  const Type type = evaluate.tape.back().type;
  const int width = Width(type.dtype);
  const JoinedTape joined(evaluate.tape);
  pieces.Split(to.size(), PieceSizeOf(evaluate.tape), [&](int64_t begin, int64_t end) {
    Interpreter interpreter(joined, to.size());
    if (type.is_bit) return interpreter.Run(begin, end - begin, At(evaluate.out, begin / 8, 1));
    if (to.IsRun()) {
      return interpreter.Run(begin, end - begin, At(evaluate.out, to.offset + begin, width));
    }
    alignas(64) std::byte fresh[kStridedTile * sizeof(Constant::bytes)];
    ForEachTile(begin, end, kStridedTile, [&](int64_t first, int64_t count) {
      interpreter.Run(first, count, fresh);
      WriteStrided(width, evaluate.out, to, first, count, fresh);
    });
  });
}

}  // namespace tensift::kernels::cpu
