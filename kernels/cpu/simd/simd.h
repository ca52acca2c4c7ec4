// The vector loops, over contiguous elements. Each is compiled for several instruction sets and
// runs on the best that the CPU has. Masks are as in Bits: lowest bit first, spare bits zero.
#pragma once

#include <cstdint>

#include "core/tensor/dtype.h"
#include "kernels/tape.h"

namespace tensift::kernels::simd {

// One instruction of a tape over `size` positions, for a caller that runs it too often to look it
// up each time. It ignores the operands that it has no use for. `out` may be an operand of its
// width.
using Loop = void (*)(const void* a, const void* b, const void* c, int64_t size, void* out);

// bits.cc

const char* TargetName();

Loop PackLoop(DType dtype);
Loop UnpackLoop();
Loop CompareLoop(Relation relation, DType dtype);
// Holds(lower, a[0], b[i]) && Holds(upper, b[i], c[0]). Null unless both relations order real
// numbers.
Loop BetweenLoop(Relation lower, Relation upper, DType dtype);
// These two take bits whose spare ones may be set, and the first may set its own.
Loop CombineLoop(Gate gate);
Loop ChooseLoop(int width);

// As the primitive CountBits.
void CountBlocks(const uint64_t* words, int64_t size, int64_t* counts);

// move.cc

inline constexpr int64_t kMaxMaskedSize = int64_t{1} << 14;

// Whether a result is worth keeping in the cache.
enum class Cache { kUse, kBypass };

// These four take up to kMaxMaskedSize elements of any width. The first two return the number of
// true bits. A vector overshoots the packed elements, so they are told the `room` of `out` or
// `values`, in elements, and stay within it.
int64_t Compress(int64_t width, const void* x, const uint64_t* words, int64_t size, void* out,
                 int64_t room, Cache cache);
int64_t Expand(int64_t width, const void* values, const uint64_t* words, int64_t size, void* x,
               int64_t room);
void Blend(int64_t width, const void* values, const uint64_t* words, int64_t size, void* x);
// A Blend of one value. `copies` repeats it for at least 64 elements and at least 512 bytes, or for
// `size` elements if that is fewer. On Zen 4, reading those few lines again takes a third less time
// than reading a tile.
void BlendConstant(int64_t width, const void* copies, const uint64_t* words, int64_t size, void* x);

// out[i] = x[0] and out[i] = x[-i], for the width of a dtype.
void Fill(int width, const void* x, int64_t size, void* out);
void Reverse(int width, const void* x, int64_t size, void* out);

// math.cc

// Null for a complex dtype, and between a ShortFloat and anything but float32.
Loop CastLoop(DType from, DType to);
// Null for a function that is long, and for a complex dtype.
Loop CalculateLoop(Function function, DType dtype);
// a[i] + b[i], and then + c[i] if there are two `terms`. a is float64, and the terms are float32.
Loop WidenAndAddLoop(int terms);
// (a[i] - b[i])^2, plus c[i] if it `adds`. Null for an integer dtype.
Loop SquaredGapLoop(DType dtype, bool adds);

// fold.cc

// totals[j] = function(totals[j], terms[i * columns + j]), for each row i in order.
using Fold = void (*)(const void* terms, int64_t rows, int64_t columns, void* totals);

// For the minimum or the maximum of floats of `dtype`, or their sum in float64. Otherwise null.
Fold FoldLoop(Function function, DType dtype);

// library.cc

// Null unless SLEEF has the function, and the dtype is float32 or float64.
Loop LibraryLoop(Function function, DType dtype);

// columns.cc

// out[i] = a[i * stride], or null unless the stride is 2, 3 or 4 and the width at most 8. It loads
// the elements in between too.
Loop ColumnLoop(int width, int64_t stride);

}  // namespace tensift::kernels::simd
