// Every instruction that the runner knows. To teach it another, add a row.
#pragma once

#include <string>
#include <unordered_map>

#include "tests/ptx/code.h"

namespace tensift::ptx {

// A key is an instruction as it is written, with `_` for each operand and no space after a comma,
// as in "ld.global.v2.u32 {_,_},[_]". Any other modifier or form of operand is thus unknown.
using Opcodes = std::unordered_map<std::string, Meaning>;

void DefineArithmetic(Opcodes& opcodes);
void DefineAccesses(Opcodes& opcodes);
void DefineControl(Opcodes& opcodes);

}  // namespace tensift::ptx
