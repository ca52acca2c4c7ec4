// What the parts of the stand-in runtime share.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <memory>
#include <mutex>

#include "tests/ptx/card.h"

// CUDA leaves these types to its runtime.
struct CUstream_st {  // NOLINT(readability-identifier-naming)
  tensift::ptx::Card* card;
  // How many events have been recorded here, and of how many the host knows that they are over.
  // The events share it, since they may outlive the stream.
  struct Progress {
    int64_t recorded = 0;
    int64_t over = 0;
  };
  std::shared_ptr<Progress> progress = std::make_shared<Progress>();
};
struct CUevent_st {  // NOLINT(readability-identifier-naming)
  tensift::ptx::Card* card;
  std::shared_ptr<CUstream_st::Progress> progress = std::make_shared<CUstream_st::Progress>();
  int64_t number = 0;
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
