// Runs a tape on one thread, a short tile at a time: each instruction is one call of a vector loop,
// and what it yields stays in the first-level cache until its last use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/cpu/joins.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/tape.h"

namespace tensift::kernels::cpu {

class Interpreter {
 public:
  // The tape has `size` positions, and outlives this.
  Interpreter(const JoinedTape& joined, int64_t size);

  // Writes the results for `count` positions side by side. `first` is a multiple of 64.
  // Bits fill whole words, whose spare bits are zero. `out` may be what a Read names there.
  void Run(int64_t first, int64_t count, void* out);

 private:
  // An instruction, ready to run.
  struct Stage {
    enum class Kind { kLoop, kIndirectCast, kFill, kPoint, kColumn, kGather, kGatherBits };

    Kind kind = Kind::kLoop;
    int place;  // On the tape.
    int width;  // Of its result, in bytes. A bit counts as one.
    std::array<int, 3> operands{};
    simd::Loop loop = nullptr;
    std::byte* tile = nullptr;  // Where its result goes.
    // Of a Read:
    const void* data = nullptr;
    Layout layout;  // Merged.
  };

  // Memory that Reads go through from one end to the other.
  struct Sweep {
    const std::byte* start;
    int64_t step;  // Bytes for each position.
  };

  Stage Prepare(int place) const;
  void NoteSweep(const Stage& read);
  void AssignTiles(int64_t size);
  void RunStage(const Stage& stage, int64_t first, int64_t count, std::byte* out);
  void Prefetch(int64_t first, int64_t count) const;

  // Room for a word's worth of the widest elements from every instruction.
  alignas(64) std::byte tiles_[kMaxInstructions * 64 * 16];
  const Tape& tape_;
  int64_t tile_size_ = 0;
  absl::InlinedVector<Stage, 4> uniform_;  // Those that yield the same at every position.
  absl::InlinedVector<Stage, 8> varying_;
  absl::InlinedVector<Sweep, 4> sweeps_;
  std::array<const void*, kMaxInstructions> results_{};  // For the current tile.
};

}  // namespace tensift::kernels::cpu
