// Turns an Evaluate into bytecode, and gives each of its values a slot.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/primitives.h"

namespace tensift::kernels::cuda {

struct Bytecode {
  std::vector<uint64_t> words;
  int slot_bytes = 0;  // Of one cell from each slot.
};

Bytecode Assemble(const Evaluate& evaluate);

}  // namespace tensift::kernels::cuda
