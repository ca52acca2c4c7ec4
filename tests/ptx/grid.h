// Runs a kernel. Blocks run one after another, and a warp's lanes in step.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "tests/ptx/code.h"
#include "tests/ptx/memory.h"

namespace tensift::ptx {

// The piece in which a GPU moves memory.
inline constexpr int kSectorBytes = 32;

// The loads or the stores of global memory.
struct Traffic {
  int64_t instructions = 0;
  // For each sector, by its address over kSectorBytes, how many of those instructions touched it.
  std::unordered_map<uint64_t, int64_t> touches;
};

// What a grid did. An instruction counts once for a warp, however many of its lanes take part.
struct Counts {
  std::string kernel;  // Mangled.
  int64_t instructions = 0;
  int64_t divisions = 0;  // Of integers, 32 or 64 bits wide.
  Traffic loads;
  Traffic stores;
};

struct Launch {
  uint32_t blocks;
  uint32_t threads;
  int shared_bytes;
  void** arguments;
};

// Returns the first fault, if any. `counts` may be null.
std::optional<Fault> RunGrid(const Code& code, const Launch& launch, const GlobalMemory& memory,
                             Counts* counts);

}  // namespace tensift::ptx
