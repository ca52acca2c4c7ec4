#include "client/cpp/bits.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <cstdint>
#include <cstring>

#include "core/base/error.h"

namespace tensift {
namespace {

constexpr uint64_t kLowBits = 0x0101010101010101;
constexpr uint64_t kHighBits = kLowBits << 7;

// The high bit of each byte that is not zero.
constexpr uint64_t NonZero(uint64_t bytes) {
  return (((bytes & ~kHighBits) + ~kHighBits) | bytes) & kHighBits;
}

// The product adds eight shifted copies, which line the high bits up in the top byte.
constexpr uint8_t Gather(uint64_t bytes) { return NonZero(bytes) * 0x0002040810204081 >> 56; }

// Each byte takes a copy of `bits` and keeps its own bit of it.
constexpr uint64_t Spread(uint8_t bits) {
  return NonZero(bits * kLowBits & 0x8040201008040201) >> 7;
}

}  // namespace

absl::StatusOr<Tensor> PackBools(const Tensor& bools) {
  Tensor bits{.shape = bools.shape, .bit_packed = true};
  ASSIGN_OR_RETURN(bits.buffer, Heap().Allocate(bits.buffer_size()));
  const auto* in = bools.buffer.data<uint8_t>();
  auto* out = bits.buffer.data<uint8_t>();
  const int64_t whole = bools.size() / 8;
  int64_t i = 0;
#ifdef __SSE2__
  // Nothing is sent until this is done, and vectors halve the wait.
  for (; i + 2 <= whole; i += 2) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + 8 * i));
    const uint16_t truths = ~_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
    std::memcpy(out + i, &truths, 2);
  }
#endif
  for (; i < whole; ++i) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, in + 8 * i, 8);
    out[i] = Gather(bytes);
  }
  std::memset(out + whole, 0, bits.buffer_size() - whole);
  if (const int64_t rest = bools.size() % 8; rest != 0) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, in + 8 * whole, rest);
    out[whole] = Gather(bytes);
  }
  return bits;
}

absl::StatusOr<Tensor> UnpackBools(const Tensor& bits, Allocator& allocator) {
  ASSIGN_OR_RETURN(Tensor bools, Tensor::Allocate(DType::kBool, bits.shape, allocator));
  const auto* in = bits.buffer.data<uint8_t>();
  auto* out = bools.buffer.data<uint8_t>();
  const int64_t whole = bools.size() / 8;
  for (int64_t i = 0; i < whole; ++i) {
    const uint64_t bytes = Spread(in[i]);
    std::memcpy(out + 8 * i, &bytes, 8);
  }
  if (const int64_t rest = bools.size() % 8; rest != 0) {
    const uint64_t bytes = Spread(in[whole]);
    std::memcpy(out + 8 * whole, &bytes, rest);
  }
  return bools;
}

}  // namespace tensift
