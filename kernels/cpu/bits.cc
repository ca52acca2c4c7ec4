// The primitives that pack, unpack and count masks.

#include "kernels/cpu/run.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {

void Run(const PackBits& pack, Pieces& pieces) {
  const int width = Width(pack.dtype);
  pieces.Split(pack.size, PieceSize(width), [&](int64_t begin, int64_t end) {
    simd::PackLoop(pack.dtype)(At(pack.x, begin, width), nullptr, nullptr, end - begin,
                               pack.words + begin / kWordBits);
  });
}

void Run(const UnpackBits& unpack, Pieces& pieces) {
  pieces.Split(unpack.size, PieceSize(1), [&](int64_t begin, int64_t end) {
    simd::UnpackLoop()(unpack.words + begin / kWordBits, nullptr, nullptr, end - begin,
                       unpack.bytes + begin);
  });
}

// One thread counts a mask in a small part of the time that all of them take to use it.
void Run(const CountBits& count, Pieces&) {
  simd::CountBlocks(count.words, count.size, count.counts);
}

}  // namespace tensift::kernels::cpu
