// The primitives that make, combine and count masks.

#include "kernels/cpu/bit_reader.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {

void Run(const PackBits& pack, Pieces& pieces) {
  const int width = Width(pack.dtype);
  pieces.Split(pack.size, PieceSize(width), [&](int64_t begin, int64_t end) {
    simd::Pack(pack.dtype, At(pack.x, begin, width), end - begin, pack.words + begin / kWordBits);
  });
}

void Run(const UnpackBits& unpack, Pieces& pieces) {
  pieces.Split(unpack.size, PieceSize(1), [&](int64_t begin, int64_t end) {
    simd::Unpack(unpack.words + begin / kWordBits, end - begin, unpack.bytes + begin);
  });
}

// One thread counts a mask in a small part of the time that all of them take to use it.
void Run(const CountBits& count, Pieces&) {
  simd::CountBlocks(count.words, count.size, count.counts);
}

void Run(const Logical& logical, Pieces& pieces) {
  pieces.Split(logical.a.layout.size(), kPieceBytes * 8, [&](int64_t begin, int64_t end) {
    BitReader a_reader(logical.a);
    BitReader b_reader(logical.b);
    ForEachTile(begin, end, BitReader::kMaxBits, [&](int64_t first, int64_t count) {
      const uint64_t* a = a_reader.Read(first, count);
      const uint64_t* b = b_reader.Read(first, count);
      uint64_t* out = logical.words + first / kWordBits;
      const Gate gate = logical.gate;
      const int64_t words = CeilDiv(count, kWordBits);
#pragma omp simd
      for (int64_t i = 0; i < words; ++i) out[i] = Combine(gate, a[i], b[i]);
    });
  });
}

}  // namespace tensift::kernels::cpu
