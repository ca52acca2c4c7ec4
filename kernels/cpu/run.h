// The primitives on the CPU. These functions deal with layouts and threads, and leave each
// contiguous tile to simd/.
#pragma once

#include "kernels/cpu/pieces.h"
#include "kernels/primitives.h"

namespace tensift::kernels::cpu {

// bits.cc
void Run(const PackBits& pack, Pieces& pieces);
void Run(const UnpackBits& unpack, Pieces& pieces);
void Run(const CountBits& count, Pieces& pieces);

// masked.cc
void Run(const Positions& positions, Pieces& pieces);
void Run(const Compress& compress, Pieces& pieces);
void Run(const Expand& expand, Pieces& pieces);
void Run(const Blend& blend, Pieces& pieces);

// strided.cc
void Run(const Copy& copy, Pieces& pieces);

// picks.cc
void Run(const IndexOffsets& index, Pieces& pieces);
void Run(const Gather& gather, Pieces& pieces);
void Run(const Scatter& scatter, Pieces& pieces);

// sum.cc
void Run(const SumBlocks& sum, Pieces& pieces);
void Run(const Scan& scan, Pieces& pieces);

// Each of these has a file of its name.
void Run(const Reduce& reduce, Pieces& pieces);
void Run(const Sort& sort, Pieces& pieces);
void Run(const Accumulate& accumulate, Pieces& pieces);
void Run(const Evaluate& evaluate, Pieces& pieces);

}  // namespace tensift::kernels::cpu
