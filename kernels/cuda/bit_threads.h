// Threads that make, count and read bits. Each owns whole bytes of what it writes, so none needs
// an atomic or a warp's vote. GPUs are little-endian, so a word's bytes lie lowest first.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/access.h"
#include "kernels/rank.h"

namespace tensift::kernels::cuda {

// The bits of one packing or unpacking thread: one vector of bools.
using Parcel = uint16_t;
inline constexpr int kParcelBits = 16;

// Byte number `byte` of a sequence of `size` bits, each of which is `bit(position)`.
template <class Bit>
TENSIFT_HOST_DEVICE uint8_t MakeByte(int64_t byte, int64_t size, Bit bit) {
  unsigned bits = 0;
  for (int i = 0; i < 8 && byte * 8 + i < size; ++i) bits |= unsigned{bit(byte * 8 + i)} << i;
  return static_cast<uint8_t>(bits);
}

struct PackParcels {
  template <class T>
  TENSIFT_HOST_DEVICE void Run(int64_t parcel) const {
    const int64_t first = parcel * kParcelBits;
    const T* elements = static_cast<const T*>(x);
    unsigned bits = 0;
    if (first + kParcelBits <= size && IsAlignedFor<Bytes16>(x)) {
      constexpr int kPerVector = kVectorBytes / sizeof(T);
      TENSIFT_UNROLL
      for (int start = 0; start < kParcelBits; start += kPerVector) {
        const auto vector = std::bit_cast<Vector<T, kPerVector>>(
            *reinterpret_cast<const Bytes16*>(elements + first + start));
        TENSIFT_UNROLL
        for (int i = 0; i < kPerVector; ++i) bits |= IsSet(vector.elements[i]) << (start + i);
      }
    } else {
      for (int i = 0; i < kParcelBits && first + i < size; ++i) {
        bits |= IsSet(elements[first + i]) << i;
      }
    }
    reinterpret_cast<Parcel*>(words)[parcel] = static_cast<Parcel>(bits);
  }

  template <class T>
  TENSIFT_HOST_DEVICE unsigned IsSet(T element) const {
    if constexpr (std::is_same_v<T, Bytes16>) {
      return IsSet(element.low | element.high);
    } else {
      return (element & static_cast<T>(magnitude)) != 0;
    }
  }

  int width;
  uint64_t magnitude;  // The bits of an element that are not a float's sign.
  const void* x;
  int64_t size;
  uint64_t* words;
};

struct UnpackParcels : UnpackBits {
  TENSIFT_HOST_DEVICE void operator()(int64_t parcel) const {
    const int64_t first = parcel * kParcelBits;
    const unsigned bits = reinterpret_cast<const Parcel*>(words)[parcel];
    if (first + kParcelBits <= size && IsAlignedFor<Bytes16>(bytes)) {
      reinterpret_cast<Bytes16*>(bytes)[parcel] = {Spread(bits & 0xFF), Spread(bits >> 8)};
    } else {
      for (int i = 0; i < kParcelBits && first + i < size; ++i) bytes[first + i] = bits >> i & 1;
    }
  }

  // Byte i of the result is bit i of `byte`: isolate it there, then carry it to the top.
  static TENSIFT_HOST_DEVICE uint64_t Spread(uint64_t byte) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    return ((byte * kOnes & 0x8040201008040201) + 0x7F * kOnes) >> 7 & kOnes;
  }
};

// The true bits within each block, and a zero for the end, ready for a prefix sum.
struct CountBlocks : CountBits {
  TENSIFT_HOST_DEVICE void operator()(int64_t block) const {
    int count = 0;
    TENSIFT_UNROLL
    for (int i = 0; i < kBlockWords; ++i) {
      const int64_t word = block * kBlockWords + i;
      if (word * kWordBits < size) count += PopCount(words[word]);
    }
    counts[block] = count;
  }
};

struct ListPositions {
  TENSIFT_HOST_DEVICE void operator()(int64_t position) const {
    if (BitAt(words, position)) out[Rank(words, counts, position)] = walk.OffsetOf(position);
  }

  const uint64_t* words;
  const int64_t* counts;
  Walk walk;
  int64_t* out;
};

// For operands that are not broadcast.
struct CombineWords {
  TENSIFT_HOST_DEVICE void operator()(int64_t word) const {
    words[word] = Combine(gate, a[word], b[word]);
  }

  Gate gate;
  const uint64_t* a;
  const uint64_t* b;
  uint64_t* words;
};

struct CombineBytes {
  TENSIFT_HOST_DEVICE void operator()(int64_t byte) const {
    reinterpret_cast<uint8_t*>(words)[byte] = MakeByte(byte, size, [&](int64_t i) {
      return Combine(gate, BitAt(a, a_walk.OffsetOf(i)), BitAt(b, b_walk.OffsetOf(i))) != 0;
    });
  }

  Gate gate;
  const uint64_t* a;
  Walk a_walk;
  const uint64_t* b;
  Walk b_walk;
  int64_t size;
  uint64_t* words;
};

}  // namespace tensift::kernels::cuda
