// The primitives that every operation lowers to, and that every back end implements.
//
// A primitive is plain data: pointers into the stream's memory, and layouts. It neither validates
// nor allocates. It has at least one position, its buffers are aligned for their elements, and what
// it writes overlaps nothing that it reads, unless a comment says so. It touches no byte outside
// the elements that it names. Those that only move elements know them by `width`, in bytes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "kernels/tape.h"

namespace tensift::kernels {

inline constexpr int64_t kWordBits = 64;
// One cache line of bits: a rank query reads one count and one line.
inline constexpr int64_t kBlockWords = 8;
inline constexpr int64_t kBlockBits = kBlockWords * kWordBits;

// A sequence of elements to read.
struct Source {
  const void* data;
  Layout layout;
};

// The same, for a primitive that computes with the values.
struct TypedSource {
  DType dtype;
  const void* data;
  Layout layout;
};

// A sequence of bits, lowest bit of each word first. Spare bits of the last word are zero.
struct Bits {
  const uint64_t* words;
  // A broadcast of all the bits: the offset is zero, and each stride is zero or the product of the
  // later sizes whose strides are not.
  Layout layout;
};

// Bits, with the counts that CountBits made of their words.
struct Mask {
  Bits bits;
  const int64_t* counts;
};

// Bit i of `words` = x[i] is not zero. NaN is not zero; -0.0 is.
struct PackBits {
  DType dtype;
  const void* x;
  int64_t size;
  uint64_t* words;
};

// bytes[i] = bit i of `words`, as 0 or 1.
struct UnpackBits {
  const uint64_t* words;
  int64_t size;
  uint8_t* bytes;
};

// counts[b] = the true bits before block b, for each block and for the end: the last is the total.
struct CountBits {
  const uint64_t* words;
  int64_t size;
  int64_t* counts;
};

// out[k] = layout.OffsetOf(the position of the k-th true bit). The mask is not broadcast.
struct Positions {
  Mask mask;
  Layout layout;
  int64_t* out;
};

// out[k] = x[the position of the k-th true bit].
struct Compress {
  int width;
  Source x;
  Mask mask;
  void* out;
};

// x[the position of the k-th true bit] = values[k]. The rest of x keeps its value.
struct Expand {
  int width;
  const void* values;
  Mask mask;
  void* x;
};

// x[i] = values[i] where bit i is true. With a constant layout, this is a fill.
struct Blend {
  int width;
  Source values;
  Bits mask;
  void* x;
};

// to[i] = from[i]. `to_layout` names no element twice.
struct Copy {
  int width;
  Source from;
  void* to;
  Layout to_layout;
};

// offsets[i] = index[i] * axis.stride, plus its old value if `accumulate`. A negative index has
// axis.size added first. An index out of range counts as zero, and lowers *first_bad to its i.
struct IndexOffsets {
  TypedSource index;  // int64 or uint64.
  Axis axis;
  bool accumulate;
  int64_t* offsets;
  int64_t* first_bad;
};

// The sequence of elements at outer.OffsetOf(i) + offsets[j] + inner.OffsetOf(k), for each (i, j,
// k) in row-major order. Only equal offsets make it name an element twice.
struct Picks {
  int64_t size() const { return outer.size() * count * inner.size(); }

  Layout outer;
  const int64_t* offsets;
  int64_t count;
  Layout inner;
};

// out[i] = x[picks[i]].
struct Gather {
  int width;
  const void* x;
  Picks picks;
  void* out;
};

// x[picks[i]] = values[i]. Of two writes to one element, the later stays.
struct Scatter {
  int width;
  Source values;
  Picks picks;
  void* x;
  // What is known of the offsets, which may spare a back end some of its search for repeats.
  int64_t span = kMaxElements;  // Any two differ by less.
  bool distinct = false;
};

inline constexpr int64_t kSumBlock = 256;

// out[b * kept.size() + j] = the sum of x[kept.OffsetOf(j) + summed.OffsetOf(r)] over the r in the
// b-th run of kSumBlock positions, added one by one to zero in order of r. The fixed order makes
// gradients equal on every back end.
struct SumBlocks {
  DType dtype;  // int64 (which wraps), float32 or float64.
  const void* x;
  Layout kept;
  Layout summed;
  void* out;
};

// Runs a tape for each position of `out_layout`, and stores its result.
//
// Elements go to out[out_layout.OffsetOf(i)], which names none twice. With a mask they go only
// where its bit is true, though the others may be read and written back. A Read may name the very
// element that is written at each position, if it is as wide.
//
// Bits go to bit i of the words at `out`. The layout is then contiguous, and there is no mask.
struct Evaluate {
  Tape tape;
  void* out;
  Layout out_layout;
  std::optional<Bits> mask;
};

// Positions as an array of shape (outer, length, inner), with work to do along its middle axis.
struct Extent {
  constexpr int64_t size() const { return outer * length * inner; }
  // The same array with one position for each `block` along that axis.
  constexpr Extent InBlocksOf(int64_t block) const {
    return {outer, CeilDiv(length, block), inner};
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Combines a tape's results along an axis, a block at a time, into an array of the extent
// InBlocksOf(kBlock). Every back end follows one order, so that float sums agree:
//
// 1. The terms of a block are dealt out to lanes() lanes in turn, and each lane combines its own,
//    in order, with `identity`.
// 2. The upper half of the lanes is combined into the lower, until one is left.
struct Reduce {
  static constexpr int64_t kMaxLanes = 256;
  static constexpr int64_t kTermsInALane = 16;
  static constexpr int64_t kBlock = kMaxLanes * kTermsInALane;

  int64_t lanes() const {
    return std::bit_ceil<uint64_t>(CeilDiv(std::min(extent.length, kBlock), kTermsInALane));
  }

  Function function;  // kAdd, kMultiply, kMinimum, kMaximum, kFmin or kFmax.
  DType dtype;        // That of the tape's result, or float64 for a sum of float32.
  Constant identity;
  Tape tape;
  Extent extent;
  void* out;
  // If wanted, the number of true bits in each block's first operand of the last instruction, which
  // is a Choose. `inner` is then one.
  std::optional<int64_t*> trues;
};

// Adds up each block of an axis, in order. float32 is added in float64, which the totals then have.
//
// Longer axes take levels: the totals are scanned in turn, and so on, and the last launch is given
// the running sums of each level as its `carries`. It adds the nearest level first, so that sums of
// positive numbers never fall.
struct Scan {
  static constexpr int kBlockShift = 6;
  static constexpr int64_t kBlock = 1 << kBlockShift;
  static constexpr int kMaxLevels = 9;  // Enough for kMaxElements.

  DType dtype;  // int64 (which wraps), float32 or float64.
  Extent extent;
  const void* x;
  void* out;     // The running sums, unless it is null. It may be x.
  void* totals;  // Of the extent InBlocksOf(kBlock), unless it is null.
  std::array<const void*, kMaxLevels> carries{};  // Null past the last level.
};

// Puts each row of unsigned integers in ascending order, in place.
struct Sort {
  // 4, 8 or 16. The low halves of a row's keys of 16 bytes are in ascending order to begin with.
  int width;
  void* keys;
  int64_t rows;
  int64_t length;
  // If there are any, only these places in a row need get their keys, with none greater before and
  // none less after, in no fixed order. The places are in ascending order.
  std::vector<int64_t> ranks;
};

// table[cells[i]] = function(table[cells[i]], values[i]) for each position i, in order. The
// function works in the values' dtype, and each result is cast to the table's. Each `block` of
// positions has a table of its own, and those lie one after another.
struct Accumulate {
  Function function;  // kAdd, kMultiply, kMinimum or kMaximum.
  Tape cells;         // Of int64, each within a table.
  Tape values;
  int64_t size;
  int64_t block;
  DType dtype;
  void* tables;
  int64_t table_size;
};

using Primitive = std::variant<PackBits, UnpackBits, CountBits, Positions, Compress, Expand, Blend,
                               Copy, IndexOffsets, Gather, Scatter, SumBlocks, Evaluate, Reduce,
                               Scan, Sort, Accumulate>;

}  // namespace tensift::kernels
