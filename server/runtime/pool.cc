#include "server/runtime/pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/tensor/shape.h"

namespace tensift::runtime {
namespace {

// Below this, malloc does its own pooling.
constexpr int64_t kLeastPooledBytes = 256 * kKiB;

}  // namespace

int64_t Footprint(int64_t bytes) {
  const int64_t step = bytes < kLeastPooledBytes
                           ? 64
                           : std::min<int64_t>(std::bit_floor<uint64_t>(bytes) / 8, 16 * kMiB);
  return CeilDiv(bytes, step) * step;
}

Pool::~Pool() { Trim(Clock::time_point::max()); }

absl::StatusOr<Buffer> Pool::Allocate(int64_t bytes) {
  if (bytes < kLeastPooledBytes) return Heap().Allocate(bytes);
  const int64_t size = Footprint(bytes);
  void* data = TakeIdle(size);
  if (data == nullptr) {
    Trim(Clock::time_point::min());
    data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
      return Error(Reason::kMemoryLimit, "the system cannot supply ", FormatBytes(size));
    }
    madvise(data, size, MADV_HUGEPAGE);
  }
  const auto keep = [this, size](void* freed) {
    const std::lock_guard lock(mutex_);
    idle_.push_front({freed, size, Clock::now()});
    idle_bytes_ += size;
  };
  return Buffer({static_cast<std::byte*>(data), keep}, bytes);
}

void Pool::Trim(Clock::time_point cutoff) {
  std::list<Block> unwanted;
  {
    const std::lock_guard lock(mutex_);
    const int64_t room = budget_.limit() - budget_.used();
    while (!idle_.empty() && (idle_bytes_ > room || idle_.back().freed < cutoff)) {
      idle_bytes_ -= idle_.back().bytes;
      unwanted.splice(unwanted.end(), idle_, std::prev(idle_.end()));
    }
  }
  for (const Block& block : unwanted) munmap(block.data, block.bytes);
}

int64_t Pool::idle_bytes() const {
  const std::lock_guard lock(mutex_);
  return idle_bytes_;
}

void* Pool::TakeIdle(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto block = std::ranges::find(idle_, bytes, &Block::bytes);
  if (block == idle_.end()) return nullptr;
  void* const data = block->data;
  idle_bytes_ -= bytes;
  idle_.erase(block);
  return data;
}

}  // namespace tensift::runtime
