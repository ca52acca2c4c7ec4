// Threads that make, count and read bits. GPUs are little-endian, so a word's bytes lie lowest
// first.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "kernels/cuda/access.cuh"

namespace tensift::kernels::cuda {

template <class T>
TENSIFT_DEVICE unsigned IsSet(T element, uint64_t magnitude) {
  if constexpr (std::is_same_v<T, Bytes16>) {
    return IsSet(element.low | element.high, magnitude);
  } else {
    return (element & static_cast<T>(magnitude)) != 0;
  }
}

// One bit for each element of `vector`.
template <class T>
TENSIFT_DEVICE unsigned AreSet(Bytes16 vector, uint64_t magnitude) {
  unsigned bits = 0;
  if constexpr (sizeof(T) == 1) {
    // Four at a time: carry each byte that is not zero to its top bit, then gather the tops.
    constexpr uint32_t kOnes = 0x01010101;
    const auto words = std::bit_cast<Vector<uint32_t, 4>>(vector);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint32_t word = words.elements[i] & static_cast<uint8_t>(magnitude) * kOnes;
      const uint32_t tops = (((word & 0x7F * kOnes) + 0x7F * kOnes) | word) & 0x80 * kOnes;
      bits |= tops * 0x00204081 >> 28 << 4 * i;
    }
  } else {
    constexpr int kSize = kVectorBytes / sizeof(T);
    const auto all = std::bit_cast<Vector<T, kSize>>(vector);
#pragma unroll
    for (int i = 0; i < kSize; ++i) bits |= IsSet(all.elements[i], magnitude) << i;
  }
  return bits;
}

template <class T>
TENSIFT_DEVICE void RunThread(const PackParcels& body, int64_t parcel) {
  const int64_t first = parcel * kParcelBits;
  const T* elements = static_cast<const T*>(body.x);
  unsigned bits = 0;
  if (first + kParcelBits <= body.size && IsAlignedFor<Bytes16>(elements)) {
#pragma unroll
    for (int start = 0; start < kParcelBits; start += kVectorBytes / sizeof(T)) {
      const Bytes16 vector = *reinterpret_cast<const Bytes16*>(elements + first + start);
      bits |= AreSet<T>(vector, body.magnitude) << start;
    }
  } else {
    for (int i = 0; i < kParcelBits && first + i < body.size; ++i) {
      bits |= IsSet(elements[first + i], body.magnitude) << i;
    }
  }
  reinterpret_cast<Parcel*>(body.words)[parcel] = static_cast<Parcel>(bits);
}

// Byte i of the result is bit i of `byte`: isolate it there, then carry it to the top.
TENSIFT_DEVICE uint64_t Spread(uint64_t byte) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  return ((byte * kOnes & 0x8040201008040201) + 0x7F * kOnes) >> 7 & kOnes;
}

TENSIFT_DEVICE void RunThread(const UnpackParcels& body, int64_t parcel) {
  const int64_t first = parcel * kParcelBits;
  const unsigned bits = reinterpret_cast<const Parcel*>(body.words)[parcel];
  if (first + kParcelBits <= body.size && IsAlignedFor<Bytes16>(body.bytes)) {
    reinterpret_cast<Bytes16*>(body.bytes)[parcel] = {Spread(bits & 0xFF), Spread(bits >> 8)};
  } else {
    for (int i = 0; i < kParcelBits && first + i < body.size; ++i) {
      body.bytes[first + i] = bits >> i & 1;
    }
  }
}

TENSIFT_DEVICE void RunThread(const CountBlocks& body, int64_t block) {
  int count = 0;
#pragma unroll
  for (int i = 0; i < kBlockWords; ++i) {
    const int64_t word = block * kBlockWords + i;
    if (word * kWordBits < body.size) count += __popcll(body.words[word]);
  }
  body.counts[block] = count;
}

}  // namespace tensift::kernels::cuda
