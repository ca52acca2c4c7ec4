// Memory of the caller's that a request uses in place of messages.
//
// The caller can change it at any time, so two reads of an element may differ. That spoils only its
// own result as long as the element is just moved, compared or converted. But an index that has
// been checked, a bit that has been counted or a key that is being sorted decides an address, and a
// stored element must be the same in memory and on the disk. Inputs that can reach such a use are
// copied first. Outputs are written to the room, and nothing there is read as an operand.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/tensor/buffer.h"

namespace tensift::ops {

class Plan;

struct Loan {
  // By name. No two share an allocation, as Buffer::Shares sees it.
  std::map<std::string, Buffer, std::less<>> inputs;
  Buffer room;
  int64_t room_offset = 0;  // In the caller's memory.
};

// For each of the plan's slots, whether its elements must hold still.
std::vector<bool> MustHoldStill(const Plan& plan);

}  // namespace tensift::ops
