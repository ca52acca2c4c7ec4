// An Evaluate in the form that a GPU interprets: 64-bit words that hold commands, each followed by
// its arguments. The last command is the one store.
//
// A command works on slots. A slot lies in shared memory, and has a cell for each position that a
// warp takes. A cell holds one element, and is at least kCellUnit bytes wide. A bit is a uint32 of
// 0 or 1.
//
// `out = x + 1`, on float32:
//
//   kLoad        out 0              a Stretch, and its axes
//   kFill        out 1              the cell's bytes
//   kCalculate   out 0   in 0 1
//   kStore               in 0       a Stretch, and its axes
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/walk.h"

namespace tensift::kernels::cuda {

// In bytes. It is a bank of shared memory, so no two lanes' cells share one.
inline constexpr int kCellUnit = 4;

// `dtype`, `detail` and `in` are fields of the Command.
enum class Opcode : uint8_t {
  kLoad,        // Elements of `detail` bytes.
  kLoadBits,    // One to a cell.
  kRamp,        // The offsets of a Stretch, as int64.
  kCopy,        // Cells of `detail` bytes.
  kSearch,      // The Search that follows, on `dtype`.
  kFill,        // Cells of `detail` bytes.
  kWiden,       // The first half of a cast, from `dtype`.
  kNarrow,      // The second, from `dtype` to the dtype `detail`. A bool is made as a bit is.
  kCalculate,   // The Function `detail`, in `dtype`.
  kCompare,     // The Relation `detail`, on `dtype`.
  kCombine,     // The Gate `detail`, on all 32 bits of each cell.
  kChoose,      // Among cells of `detail` bytes.
  kStore,       // Elements of `detail` bytes.
  kStoreWhere,  // The same, where the bit in `in[1]` is true.
  kStoreBits,   // Contiguous, from the start of a word.
};

// A slot is known by the cell units of the slots before it.
using Slot = uint8_t;

struct alignas(uint64_t) Command {
  Opcode opcode;
  uint8_t words;  // Its own, and its arguments'.
  uint8_t dtype;
  uint8_t detail;
  Slot out;
  Slot in[3];
};

// What a load or a store names in global memory: a merged layout, whose `rank` Walk::Steps follow.
// The strides count bytes for elements, and bits for bits.
struct Stretch {
  std::byte* data;
  int64_t offset;  // Zero for elements, which start at `data`.
  // The last position. Were it kept once for the whole tape, nvcc would have every thread work out
  // at its start what few of them need.
  int64_t last;
  int32_t rank;
  int32_t is_run;  // Whether it is one axis of neighbours.
};

}  // namespace tensift::kernels::cuda
