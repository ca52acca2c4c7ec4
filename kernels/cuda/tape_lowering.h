// Chooses the kernels for the primitives that run tapes.
#pragma once

#include <bit>
#include <cstdint>

#include "kernels/cuda/kernel_list.h"
#include "kernels/primitives.h"

namespace tensift::kernels::cuda {

void AddKernels(const Evaluate& evaluate, KernelList& list);
void AddKernels(const Reduce& reduce, KernelList& list);
void AddKernels(const Accumulate& accumulate, KernelList& list);

// Pairs in order of their keys, and of the keys' places where they tie.
struct SortedPairs {
  int64_t* keys;
  int64_t* origins;  // Where each stood before.
};

// The keys differ only in their lowest `key_bits`.
SortedPairs AddStableSort(const int64_t* keys, int64_t count, int key_bits, KernelList& list);

// The bits in which numbers from zero up to `bound` can differ.
inline int BitsBelow(int64_t bound) { return std::bit_width<uint64_t>((bound - 1) | 1); }

// An int64, as a tape has it.
Instruction IntegerConstant(int64_t number);

}  // namespace tensift::kernels::cuda
