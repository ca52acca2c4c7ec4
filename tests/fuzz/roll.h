// Messages from dice: mostly ones that a server runs, with mistakes and extreme values mixed in.
#pragma once

#include "core/program/program.h"
#include "tensift/v1/service.pb.h"
#include "tests/fuzz/dice.h"

namespace tensift::fuzz {

// The resident tensors that a rolled request expects.
const TensorMap& SampleResidents();

v1::ExecuteRequest RollRequest(Dice& dice);

}  // namespace tensift::fuzz
