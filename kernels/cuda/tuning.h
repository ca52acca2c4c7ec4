// The settings that only a card can choose. They change speed, and never a result.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensift::kernels::cuda {

struct Tuning {
  static constexpr int kMaxThreads = 512;

  // Reads a list such as "threads=128,spin_us=0". What it leaves out keeps its default.
  static absl::StatusOr<Tuning> Parse(std::string_view text);
  // The same from $TENSIFT_CUDA_TUNING.
  static absl::StatusOr<Tuning> FromEnvironment();

  // In a block. A multiple of 32.
  int threads = 256;
  // The most in a grid. With fewer than the work needs, each thread takes several turns.
  int blocks = std::numeric_limits<int32_t>::max();
  // How long a wait asks the card again and again before it sleeps, in microseconds. Waking takes
  // some tens of those, which is as long as a small request's kernels run.
  int spin_us = 1000;
};

}  // namespace tensift::kernels::cuda
