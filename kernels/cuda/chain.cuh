// A thread's way through its chain, which kernel.h defines.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/access.cuh"

namespace tensift::kernels::cuda {

class Chain {
 public:
  // Where the tape has no chains, a thread's element is its own number.
  TENSIFT_DEVICE Chain(const RunLargeTape& body, int64_t thread)
      : runs_(body.cell_chains), element_(thread), at_(thread) {
    if (runs_.cells != nullptr) {
      element_ = runs_.cells[thread];
      left_ = thread > 0 && runs_.cells[thread - 1] == element_ ? 0 : runs_.count - thread;
    } else if (body.loop_end > 0) {
      StartLane(body.lane_chains, thread);
    }
  }

  TENSIFT_DEVICE bool is_empty() const { return left_ <= 0; }
  TENSIFT_DEVICE int64_t element() const { return element_; }
  TENSIFT_DEVICE int64_t position() const { return runs_.cells ? runs_.origins[at_] : at_; }

  // Returns whether there is another position.
  TENSIFT_DEVICE bool Advance() {
    at_ += step_;
    left_ -= rows_in_step_;
    return left_ > 0 && (runs_.cells == nullptr || runs_.cells[at_] == element_);
  }

 private:
  TENSIFT_DEVICE void StartLane(const LaneChains& chains, int64_t rest) {
    const int64_t column = DivideOff(rest, chains.inner);
    const int64_t lane = DivideOff(rest, chains.lanes);
    element_ = lane * chains.per_lane + rest * chains.inner.size + column;
    const int64_t first_row = DivideOff(rest, chains.blocks) * Reduce::kBlock;
    at_ = (rest * chains.length + first_row + lane) * chains.inner.size + column;
    rows_in_step_ = chains.lanes.size;
    step_ = rows_in_step_ * chains.inner.size;
    left_ = std::min(int64_t{Reduce::kBlock}, chains.length - first_row) - lane;
  }

  const CellChains& runs_;
  int64_t element_;
  int64_t at_;
  int64_t step_ = 1;
  int64_t rows_in_step_ = 1;
  int64_t left_ = 1;  // Rows, from the current one on.
};

}  // namespace tensift::kernels::cuda
