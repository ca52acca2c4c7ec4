// The vector loops, over contiguous elements. Each is compiled for several instruction sets and
// runs on the best that the CPU has. Masks are as in Bits: lowest bit first, spare bits zero.
#pragma once

#include <cstdint>

#include "core/tensor/dtype.h"
#include "kernels/elementwise.h"

namespace tensift::kernels::simd {

// bits.cc: as the primitives of like names.

const char* TargetName();

void Pack(DType dtype, const void* x, int64_t size, uint64_t* words);
void Unpack(const uint64_t* words, int64_t size, uint8_t* bytes);
void CountBlocks(const uint64_t* words, int64_t size, int64_t* counts);
void Compare(Relation relation, DType dtype, const void* a, const void* b, int64_t size,
             uint64_t* words);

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

// Has no loop for a complex dtype, nor between a half and anything but float32. For those it does
// nothing and returns false.
bool Cast(DType from, const void* x, int64_t size, DType to, void* out);
void Calculate(Function function, DType dtype, const void* a, const void* b, int64_t size,
               void* out);

}  // namespace tensift::kernels::simd
