// Runs a tape on one thread, a short tile at a time: each instruction is one call of a vector loop,
// and what it yields stays in the first-level cache until its last use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/cpu/joins.h"
#include "kernels/cpu/pieces.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/tape.h"

namespace tensift::kernels::cpu {

class Interpreter {
 public:
  // The tape has `size` positions, and outlives this. Memory is fetched ahead of a range: that
  // which follows it, or else that of the range which starts `leap` positions later.
  Interpreter(const JoinedTape& joined, int64_t size, int64_t leap = 0);

  // Writes the results for `count` positions side by side. Bits fill whole words, whose spare bits
  // are zero. `out` may be what a Read names there.
  void Run(int64_t first, int64_t count, void* out);

  // Calls visit(results, count) for each tile of a range, and copies nothing.
  template <class Visit>
  void Stream(int64_t first, int64_t count, Visit visit) {
    alignas(64) std::byte out[kWorkingSet];
    ForEachTile(first, first + count, tile_size_,
                [&](int64_t start, int64_t size) { visit(RunTile(start, size, out), size); });
  }

  // Within such a visit, the tile's first operand of the last instruction.
  const void* first_operand() const { return results_[tape_.back().operands[0]]; }

 private:
  // The bytes that one tile of all the stages may touch. On Zen 3, half as many make a distance
  // over three columns a fifth slower, and twice as many a test of rows a third.
  static constexpr int64_t kWorkingSet = 12 * kKiB;
  // How far ahead of the current tile a sweep is fetched, which is at least a tile.
  static constexpr int64_t kSweepAhead = kWorkingSet;

  // An instruction, ready to run.
  struct Stage {
    enum class Kind {
      kLoop,
      kIndirectCast,
      kFill,
      kRamp,
      kSame,
      kSearch,
      kPoint,
      kColumn,
      kGather,
      kGatherBits
    };

    Kind kind = Kind::kLoop;
    int place;  // On the tape.
    int width;  // Of its result, in bytes. A bit counts as one.
    std::array<int, 3> operands{};
    simd::Loop loop = nullptr;
    std::byte* tile = nullptr;   // Where its result goes.
    const void* data = nullptr;  // Of a Read.
    Layout layout;               // Of a Read or a Ramp, merged.
  };

  // Memory that Reads go through from one end to the other.
  struct Sweep {
    const std::byte* start;
    int64_t step;  // Bytes for each position.
  };

  Stage Prepare(int place) const;
  void NoteSweep(const Stage& read);
  void AssignTiles(int64_t size);
  // Returns the results, which are at `out` unless they lie elsewhere already.
  const void* RunTile(int64_t first, int64_t count, std::byte* out);
  void RunStage(const Stage& stage, int64_t first, int64_t count, std::byte* out);
  void Prefetch(int64_t first, int64_t count) const;

  // Room for a word's worth of the widest elements from every instruction.
  alignas(64) std::byte tiles_[kMaxInstructions * 64 * 16];
  static_assert(kWorkingSet <= sizeof tiles_, "a tile of each stage fits");
  const Tape& tape_;
  const int64_t leap_;
  int64_t tile_size_ = 0;
  int64_t share_ = 0;  // The positions that are fetched ahead before each stage.
  absl::InlinedVector<Stage, 4> uniform_;  // Those that yield the same at every position.
  absl::InlinedVector<Stage, 8> varying_;
  absl::InlinedVector<Sweep, 4> sweeps_;
  std::array<const void*, kMaxInstructions> results_{};  // For the current tile.
};

}  // namespace tensift::kernels::cpu
