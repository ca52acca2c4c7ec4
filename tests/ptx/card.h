// A stand-in for a GPU. Link `tensift_ptx_runner` in place of the CUDA runtime, and a program finds
// two of these, and runs on them the PTX that nvcc put into it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/ptx/grid.h"
#include "tests/ptx/memory.h"

namespace tensift::ptx {

// Work runs at once, on the thread that asks for it, and one piece at a time.
struct Card {
  int architecture = 90;  // As in sm_90.
  bool has_memory_pools = true;
  int64_t memory_bytes = int64_t{4} << 30;
  // Stands for what other threads do while one waits for the card.
  std::function<void()> while_waiting = [] {};

  std::mutex mutex;  // Guards what follows.
  GlobalMemory memory;
  // As on a GPU, the launch that causes a fault succeeds, and every later call fails.
  std::optional<Fault> fault;
  // If it is there, each grid adds its own.
  std::optional<std::vector<Counts>> counts;
};

// The card to which this thread's calls go.
Card& CurrentCard();

// While it lives, this thread's calls go to `card`, which no other test can then spoil.
class UsingCard {
 public:
  explicit UsingCard(Card& card);
  ~UsingCard();
  UsingCard(const UsingCard&) = delete;

 private:
  Card* const before_;
};

// The program's PTX for an architecture, as one text for each source file.
std::vector<std::string_view> ModulesFor(int architecture);

}  // namespace tensift::ptx
