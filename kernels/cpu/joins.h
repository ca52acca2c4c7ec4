// Runs of instructions that are common enough to have one vector loop between them: a test that a
// number lies between two constants, and a squared difference, alone or added to a sum. Each step
// still rounds as it would alone.
#pragma once

#include <array>

#include "kernels/cpu/simd/simd.h"
#include "kernels/tape.h"

namespace tensift::kernels::cpu {

struct JoinedTape {
  explicit JoinedTape(Tape original);

  // An instruction that has a loop here stands for several. Its operands are that loop's.
  Tape tape;
  std::array<simd::Loop, kMaxInstructions> loops{};
};

}  // namespace tensift::kernels::cpu
