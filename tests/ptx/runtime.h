// What the parts of the stand-in runtime share.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <mutex>

#include "tests/ptx/card.h"

// CUDA leaves these types to its runtime.
struct CUstream_st {  // NOLINT(readability-identifier-naming)
  tensift::ptx::Card* card;
};
struct CUevent_st {  // NOLINT(readability-identifier-naming)
  tensift::ptx::Card* card;
  bool seen_pending = true;
  std::chrono::steady_clock::time_point recorded;
};

namespace tensift::ptx {

// Returns `error`, and if it is one, keeps it for cudaGetLastError.
cudaError_t Report(cudaError_t error);

// Runs `work` on the current card, unless that has had a fault or `stream` is another card's.
cudaError_t OnCard(cudaStream_t stream, auto work) {
  Card& card = CurrentCard();
  if (stream != nullptr && stream->card != &card) return Report(cudaErrorInvalidResourceHandle);
  const std::lock_guard lock(card.mutex);
  return Report(card.fault ? card.fault->error : work(card));
}

}  // namespace tensift::ptx
