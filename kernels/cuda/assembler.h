// Turns a tape into bytecode, and gives each of its values a slot.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/primitives.h"

namespace tensift::kernels::cuda {

struct Bytecode {
  std::vector<uint64_t> words;
  int slot_bytes = 0;    // Of one cell from each slot.
  bool is_brief = true;  // Whether RunTape has all its commands.
  int loop_begin = 0;    // As in RunLargeTape.
  int loop_end = 0;
};

Bytecode Assemble(const Evaluate& evaluate);

// What a chain does with each of a tape's results: element = function(element, result).
struct Combining {
  Function function;
  DType work;  // The dtype in which the function works.
  DType dtype;
  void* elements;
  int64_t count;
};

Bytecode Assemble(const Tape& tape, const Combining& combining);

}  // namespace tensift::kernels::cuda
