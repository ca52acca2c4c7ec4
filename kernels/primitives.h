// The primitives that every operation lowers to, and that every back end implements.
//
// A primitive is plain data: pointers into the stream's memory, and layouts. It neither validates
// nor allocates. It has at least one position, its buffers are aligned for their elements, and what
// it writes overlaps nothing that it reads, unless a comment says so. It touches no byte outside
// the elements that it names. Those that only move elements know them by `width`, in bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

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
// float sums equal on every back end.
struct SumBlocks {
  static DType TotalOf(DType dtype) { return dtype == DType::kBool ? DType::kInt64 : dtype; }

  DType dtype;  // int64 (which wraps), float32, float64; or bool, which counts into int64.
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

using Primitive = std::variant<PackBits, UnpackBits, CountBits, Positions, Compress, Expand, Blend,
                               Copy, IndexOffsets, Gather, Scatter, SumBlocks, Evaluate>;

}  // namespace tensift::kernels
