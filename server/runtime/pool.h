#pragma once

#include <cstdint>
#include <list>
#include <mutex>

#include "core/tensor/buffer.h"
#include "server/runtime/budget.h"
#include "server/store/place.h"

namespace tensift::runtime {

// The memory that a buffer of `bytes` takes. Large ones are rounded up to a size class, by at most
// an eighth, so that one can be reused for another.
int64_t Footprint(int64_t bytes);

// Host memory. Freed large buffers are kept for a while, because writing to fresh pages costs
// several times a copy. They may fill only the part of the budget that nobody has reserved.
// Safe on any thread, and outlives its buffers.
class Pool : public Allocator {
 public:
  explicit Pool(const Budget& budget) : budget_(budget) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() override;

  // The caller has reserved Footprint(bytes).
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;

  // Whether the buffer is a large one of some pool's. Only those can be lengthened.
  static bool IsMapped(const Buffer& buffer);
  // The caller has reserved what Footprint(bytes) adds. The system moves the pages, not their
  // bytes.
  static absl::StatusOr<store::Lengthening> PrepareToLengthen(const Buffer& buffer, int64_t bytes);

  // Gives back to the system the buffers that were freed before `cutoff`, or no longer fit.
  void Trim(Clock::time_point cutoff);

  int64_t idle_bytes() const;

 private:
  struct Block {
    void* data;
    int64_t bytes;
    Clock::time_point freed;
  };

  // The deleter of a large buffer.
  struct Mapping;

  void* TakeIdle(int64_t bytes);

  const Budget& budget_;
  mutable std::mutex mutex_;
  std::list<Block> idle_;   // Guarded by mutex_. The last freed comes first.
  int64_t idle_bytes_ = 0;  // Guarded by mutex_.
};

}  // namespace tensift::runtime
