// Kernels, parsed from PTX into a form that is quick to run.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace tensift::ptx {

inline constexpr int kWarpLanes = 32;

// A set of a warp's lanes, one bit each.
using Lanes = uint32_t;

// One value for each lane. Bits beyond the type that was written hold rubbish.
using Register = std::array<uint64_t, kWarpLanes>;

// A register's number, or the complement of a constant's.
using Operand = int;

// The registers that a thread starts with, and its carry flag.
enum : Operand {
  kThreadIndex,
  kBlockIndex,
  kBlockThreads,
  kGridBlocks,
  kCarry,
  kFirstDeclaredRegister
};

struct Instruction;
struct Warp;

// What an instruction does to the order in which lanes and warps run.
enum class Flow {
  kOnward,
  kBranch,
  kExit,
  kMeeting,  // Waits for the lanes that its last operand names.
  kBarrier,  // Waits for the whole block.
};

struct Meaning {
  void (*run)(Warp& warp, const Instruction& instruction, Lanes lanes) = nullptr;
  Flow flow = Flow::kOnward;
  bool divides = false;  // Integers, for which a GPU has no instruction.
};

struct Instruction {
  Meaning meaning;
  // In the order written. An address is two, its base and its offset.
  absl::InlinedVector<Operand, 6> operands;
  int target = 0;  // Of a branch.
  bool is_target = false;

  // For messages.
  std::string_view opcode;
  int file = 0;  // In Code::files. Zero if the PTX does not say.
  int line = 0;

  // If `guarded`, only the lanes run whose `guard` equals `runs_if`.
  bool guarded = false;
  bool runs_if = true;
  Operand guard = 0;
};

// A module's constant arrays, which CUDA's trigonometry has.
struct Tables {
  alignas(16) std::array<uint8_t, 1024> bytes;
  int used = 0;
};

// Each call has been replaced by the function's own instructions.
struct Code {
  struct Parameter {
    int offset;
    int bytes;
  };

  std::string name;  // Mangled.
  std::vector<Parameter> parameters;
  int parameter_bytes = 0;
  int max_threads = 1024;
  int shared_bytes = 0;  // What a launch adds comes after these.
  int local_bytes = 0;   // Of each thread: its arrays, and the arguments of its calls.
  std::shared_ptr<const Tables> tables;
  int registers = kFirstDeclaredRegister;
  std::vector<Register> constants;
  std::vector<Instruction> instructions;
  std::map<int, std::string> files;  // The sources, without their folders.
};

// The kernels of a module by name, or an error that quotes the first PTX that is not known.
absl::StatusOr<std::map<std::string, Code>> Parse(std::string_view ptx);

}  // namespace tensift::ptx
