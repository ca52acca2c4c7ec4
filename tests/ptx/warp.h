// What an instruction sees while it runs.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "tests/ptx/code.h"
#include "tests/ptx/grid.h"
#include "tests/ptx/memory.h"

namespace tensift::ptx {

struct Block {
  const Code& code;
  std::vector<std::byte> parameters;
  const GlobalMemory& global;
  SharedMemory shared;
  Counts* counts;  // Null unless they are wanted.
  std::vector<Warp> warps;
  int64_t barriers = 0;  // Passed so far, by this block and those before it.
};

struct Warp {
  const Register& Read(Operand operand) const {
    return operand >= 0 ? registers[operand] : block.code.constants[~operand];
  }

  void Write(Operand operand, const Register& values, Lanes lanes) {
    Register& target = registers[operand];
    if (lanes == ~Lanes{0}) {
      target = values;
      return;
    }
    for (; lanes != 0; lanes &= lanes - 1) {
      target[std::countr_zero(lanes)] = values[std::countr_zero(lanes)];
    }
  }

  // The lanes, active or not, in which a predicate is true.
  Lanes Where(Operand predicate) const {
    const Register& values = Read(predicate);
    Lanes lanes = 0;
    for (int lane = 0; lane < kWarpLanes; ++lane) lanes |= (values[lane] & 1) << lane;
    return lanes;
  }

  Block& block;
  int index;
  Register* registers;
  std::vector<std::byte> local;  // One lane's after another's.
  Lanes live = 0;                // Those that have not exited.
  int64_t syncs = 0;             // Calls of __syncwarp so far.
};

// Visits the highest lane first, so that a kernel which counts on an order is likely to fail.
void ForEachLane(Lanes lanes, auto visit) {
  for (int lane = kWarpLanes - 1; lane >= 0; --lane) {
    if (lanes >> lane & 1) visit(lane);
  }
}

}  // namespace tensift::ptx
