// How a primitive is cut up: into pieces for the threads, and each piece into tiles for the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/cpu/cpu_stream.h"

namespace tensift::kernels::cpu {

// Long enough to hide the cost of handing it to a thread, short enough to cancel or yield between.
inline constexpr int64_t kPieceBytes = int64_t{1} << 20;
// Half of the smallest first-level cache in use.
inline constexpr int64_t kTileBytes = int64_t{1} << 14;

// How many elements fit, rounded down so that no two pieces or tiles share a word of a mask.
constexpr int64_t PieceSize(int64_t width) { return kPieceBytes / width / kWordBits * kWordBits; }
constexpr int64_t TileSize(int64_t width) { return kTileBytes / width / kWordBits * kWordBits; }

// Calls visit(first, count) for the consecutive tiles that make up [begin, end).
template <class Visit>
void ForEachTile(int64_t begin, int64_t end, int64_t tile_size, Visit visit) {
  for (; begin < end; begin += tile_size) visit(begin, std::min(tile_size, end - begin));
}

// Hands pieces to the threads, and keeps their first refusal.
class Pieces {
 public:
  explicit Pieces(Threads& threads) : threads_(threads) {}

  bool ok() const { return status_.ok(); }
  absl::Status TakeStatus() { return std::exchange(status_, absl::OkStatus()); }

  void ForEach(int64_t count, absl::FunctionRef<void(int64_t)> piece) {
    status_.Update(threads_.ParallelFor(count, piece));
  }

  // Calls piece(begin, end) for the ranges of `step` that make up [0, size).
  void Split(int64_t size, int64_t step, absl::FunctionRef<void(int64_t, int64_t)> piece) {
    ForEach(size <= step ? 1 : CeilDiv(size, step),
            [&](int64_t i) { piece(i * step, std::min(size, (i + 1) * step)); });
  }

 private:
  Threads& threads_;
  absl::Status status_;
};

}  // namespace tensift::kernels::cpu
