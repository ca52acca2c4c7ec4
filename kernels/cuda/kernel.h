// What a GPU can be asked to run, as plain data. Each body's code is in the .cuh file named above
// it. A body with a `width` has code for each width.
#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>

#include "kernels/cuda/walk.h"
#include "kernels/primitives.h"

namespace tensift::kernels::cuda {

// The threads of a warp.
inline constexpr int kLanes = 32;
// The widest load or store of one thread.
inline constexpr int kVectorBytes = 16;

// ---- block_threads.cuh. A warp takes one whole block of a mask that is not broadcast.

struct CompressBlocks {
  int width;
  const uint64_t* words;
  const int64_t* counts;
  const void* x;
  void* out;
};

// These two hold x in quads of four elements, for which it is aligned.
inline constexpr int kQuad = 4;
inline constexpr int kMaxQuadWidth = 8;

struct ExpandBlocks {
  static constexpr int kMaxWidth = kMaxQuadWidth;

  int width;
  const uint64_t* words;
  const int64_t* counts;
  const void* values;
  void* x;
};

struct BlendBlocks {
  static constexpr int kMaxWidth = kMaxQuadWidth;

  int width;
  const uint64_t* words;
  const void* values;
  int64_t stride;  // Of `values`.
  void* x;
};

// ---- masks.cuh. Two ways for a warp to find its share of a mask's true positions.

// A mask over three axes, `outer`, `bits` and `inner`, that repeats along the first and the last. A
// row mask has an `outer` of size one, a column mask an `inner` of size one, and a plain mask both.
//
// A warp takes a box, which is a range of each axis. Its positions lie within 2^32 of each other.
struct BoxedMask {
  // A box's bits lie within one word of 32 for each lane.
  static constexpr int kMaxBits = 32 * kLanes;
  static constexpr int kMaxPositions = 4096;
  static constexpr int kSharedBytesPerWarp = kMaxBits * sizeof(uint16_t);

  struct Side {
    int64_t size;
    int per_box;
    Divisor boxes;
  };

  int64_t warps() const { return outer.boxes.size * bits.boxes.size * inner.boxes.size; }

  const uint64_t* words;
  const int64_t* counts;  // Null if no rank is wanted.
  Side outer;
  Side bits;  // `per_box` is a power of two.
  Side inner;
};

// Any broadcast mask. A warp looks up the bit of each of its positions.
struct WalkedMask {
  static constexpr int kPositionsPerWarp = 2048;

  int64_t warps() const { return CeilDiv(size, kPositionsPerWarp); }

  const uint64_t* words;
  const int64_t* counts;  // Null if no rank is wanted.
  Walk walk;
  int64_t size;
};

// ---- move_threads.cuh.

template <class Mask>
struct CompressUnder {
  int width;
  Mask mask;
  const void* x;
  Walk x_walk;
  void* out;
};

template <class Mask>
struct ExpandUnder {
  int width;
  Mask mask;
  const void* values;
  void* x;
};

template <class Mask>
struct BlendUnder {
  int width;
  Mask mask;
  const void* values;
  Walk values_walk;
  void* x;
};

// One element, which a thread repeats until it is as wide as what it stores.
struct Filler {
  int width;
  const void* element;
};

template <class Mask>
struct FillUnder {
  int width;
  Mask mask;
  Filler value;
  void* x;
};

struct ListPositions {
  BoxedMask mask;
  Walk walk;
  int64_t* out;
};

// Of these two, a thread takes this many elements.
inline constexpr size_t kCopiedPerThread = 4;

struct CopyElements {
  int width;
  int64_t size;
  const void* from;
  Walk from_walk;
  void* to;
  Walk to_walk;
};

struct FillElements {
  int width;
  int64_t size;
  Filler value;
  void* to;
  Walk to_walk;
};

// The picks' outer axes, an axis of stride zero that counts through `offsets`, and the inner axes.
struct PickWalk {
  Walk walk;
  int counting_axis;
  const int64_t* offsets;
};

// A thread of these two moves `length` neighbouring elements, which is a power of two. It
// finds the width of its accesses from its addresses, so one code serves every element.
struct Run {
  int element_bytes;
  int length;
};

struct GatherRuns {
  Run run;
  PickWalk picks;
  const void* x;
  void* out;
};

struct ScatterRuns {
  Run run;
  PickWalk picks;
  // If offsets may repeat, a stable sort has put equal ones together, and this says where each
  // stood before. Otherwise it is null.
  const int64_t* origins;
  int64_t inner_size;
  const void* values;
  Walk values_walk;
  void* x;
};

// ---- bit_threads.cuh. Each thread owns whole bytes of what it writes.

// The bits of one packing or unpacking thread: one vector of bools.
using Parcel = uint16_t;
inline constexpr int kParcelBits = 16;

struct PackParcels {
  int width;
  uint64_t magnitude;  // The bits of an element that are not a float's sign.
  const void* x;
  int64_t size;
  uint64_t* words;
};

struct UnpackParcels : UnpackBits {};

// The true bits within each block, and a zero for the end, ready for a prefix sum.
struct CountBlocks : CountBits {};

// ---- tape_threads.cuh. A lane runs the `code` of bytecode.h for `kDepth` of the `size` positions,
// and has `slot_bytes` of shared memory for each.

// The most bytecode that one launch carries. It keeps the arguments as small as a Walk's.
inline constexpr size_t kArgumentWords = 192;

struct RunTape {
  static constexpr int kDepth = 8;
  // A warp then has 24 KiB. Beyond that, too few warps would fit on a multiprocessor.
  static constexpr int kMaxSlotBytes = 96;

  int64_t size;
  int slot_bytes;
  uint64_t code[kArgumentWords];
};

// A *chain* is the positions whose values one thread combines, in order, with one element.

// The lanes of a Reduce. Threads count through (outer, blocks, lanes, inner), and their elements
// lie as (lanes, outer, blocks, inner).
struct LaneChains {
  int64_t length;
  Divisor blocks;
  Divisor lanes;
  Divisor inner;
  int64_t per_lane;  // Elements.
};

// Runs of equal `cells`, which are sorted. Each is the chain of the element that it names, and of
// the thread at its start. `origins` are the positions.
struct CellChains {
  const int64_t* cells;
  const int64_t* origins;
  int64_t count;
};

// For any other tape, and for those with chains. StoreWords has put its code into scratch.
struct RunLargeTape {
  static constexpr int kDepth = 1;

  int64_t size;
  int slot_bytes;
  const uint64_t* code;
  // With chains, the words of the code that run for each of their positions. The code before and
  // after those runs once, for the element.
  int loop_begin = 0;
  int loop_end = 0;
  LaneChains lane_chains{};
  CellChains cell_chains{};  // These count if they have cells.
};

template <class Body>
concept RunsTape = requires { Body::kDepth; };

struct StoreWords {
  uint64_t* to;
  int64_t first;  // Of the words at `to`.
  uint64_t words[kArgumentWords];
};

// ---- value_threads.cuh.

struct TypedWalk {
  explicit TypedWalk(const TypedSource& source)
      : dtype(source.dtype), data(source.data), walk(source.layout.Merged()) {}

  DType dtype;
  const void* data;
  Walk walk;
};

// One thread makes one sum, which keeps the order that SumBlocks fixes.
struct SumElements {
  DType dtype;
  const void* x;
  Walk kept;
  int64_t kept_size;
  Walk summed;
  int64_t summed_size;
  void* out;
};

struct ScanBlocks : Scan {};

struct ScaleIndices {
  TypedWalk indices;
  Axis axis;
  bool accumulate;
  int64_t* offsets;
  int64_t* first_bad;
};

struct Iota {
  int64_t* out;
};

// ---- launch.cu.

using Body =
    std::variant<CompressBlocks, ExpandBlocks, BlendBlocks, CompressUnder<BoxedMask>,
                 ExpandUnder<BoxedMask>, BlendUnder<BoxedMask>, FillUnder<BoxedMask>,
                 CompressUnder<WalkedMask>, ExpandUnder<WalkedMask>, BlendUnder<WalkedMask>,
                 FillUnder<WalkedMask>, ListPositions, CopyElements, FillElements, GatherRuns,
                 ScatterRuns, PackParcels, UnpackParcels, CountBlocks, RunTape, RunLargeTape,
                 StoreWords, SumElements, ScanBlocks, ScaleIndices, Iota>;

// Runs `body` for each thread number from `begin` up to `end`. Warps run in any order, and share
// nothing. If a body's lanes work together, both bounds are multiples of kLanes.
struct Grid {
  int64_t begin;
  int64_t end;
  Body body;
};

// Replaces each value by the sum of those before it.
struct PrefixSum {
  int64_t size;
  int64_t* values;
  void* workspace;
};

// Sorts pairs by the lowest `key_bits` of their keys, and keeps those that tie in order.
struct SortPairs {
  int64_t size;
  int key_bits;
  const int64_t* keys;
  const int64_t* values;
  int64_t* sorted_keys;
  int64_t* sorted_values;
  void* workspace;
};

using Kernel = std::variant<Grid, PrefixSum, SortPairs>;

}  // namespace tensift::kernels::cuda
