// The memory that kernels see, and the mistakes that they can make with it.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tensift::ptx {

// New memory holds this in every byte.
inline constexpr int kRubbish = 0xA5;

// A kernel's mistake. It is thrown within the runner, and ends the grid.
struct Fault {
  cudaError_t error;
  std::string message;
};

enum Use { kLoad, kStore, kAtomic };

// The parts of the host's memory that stand for a card's. Each is known to the byte.
class GlobalMemory {
 public:
  struct Range {
    bool Holds(uint64_t address, uint64_t size) const {
      return address >= begin && address - begin <= bytes && bytes - (address - begin) >= size;
    }

    uint64_t begin = 0;
    uint64_t bytes = 0;
  };

  void Add(const void* begin, int64_t bytes);
  // Returns whether a range began there.
  bool Remove(const void* begin);

  // The only range that could hold `address`.
  Range Find(uint64_t address) const;
  bool Holds(const void* address, int64_t bytes) const;

  int64_t used_bytes() const { return used_bytes_; }

 private:
  std::map<uint64_t, uint64_t> sizes_;
  int64_t used_bytes_ = 0;
};

// A block's shared memory. It remembers who last used each byte, so it finds a missing
// barrier whether or not the order in which the runner takes the threads happens to hide it.
class SharedMemory {
 public:
  // A thread, and how many times it has waited for the block and for its warp.
  struct Visitor {
    int64_t barriers = -1;
    int64_t syncs = 0;
    int warp = 0;
    int lane = 0;
  };

  explicit SharedMemory(int bytes) : bytes_(bytes), history_(bytes) {}

  void FillWithRubbish();

  // Checks the bounds alone, as for a volatile access.
  std::byte* At(uint32_t address, int bytes);
  // Also checks for a race. Threads may read together, or update atomically together.
  std::byte* Visit(uint32_t address, int bytes, Use use, const Visitor& visitor);

 private:
  // The latest visitors for each use. Their warp or their lane is kSeveral if they differ in that.
  using History = std::array<Visitor, 3>;

  std::vector<std::byte> bytes_;
  std::vector<History> history_;
};

}  // namespace tensift::ptx
