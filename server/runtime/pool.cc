#include "server/runtime/pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <memory>
#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/tensor/shape.h"

namespace tensift::runtime {
namespace {

// Below this, malloc does its own pooling.
constexpr int64_t kLeastPooledBytes = 256 * kKiB;

absl::StatusOr<std::byte*> MapPages(int64_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data != MAP_FAILED) return static_cast<std::byte*>(data);
  return Error(Reason::kMemoryLimit, "the system cannot supply ", FormatBytes(bytes),
               "; give the server more memory, or lower --memory-limit to what it has");
}

// Addresses that lie across the huge pages as those of `like` do, so that such pages can move
// whole.
absl::StatusOr<std::byte*> MapPagesLike(const void* like, int64_t bytes) {
  constexpr int64_t kHugePage = 2 * kMiB;
  ASSIGN_OR_RETURN(std::byte* const wide, MapPages(bytes + kHugePage));
  const auto lead =
      (reinterpret_cast<uintptr_t>(like) - reinterpret_cast<uintptr_t>(wide)) % kHugePage;
  if (lead > 0) munmap(wide, lead);
  munmap(wide + lead + bytes, kHugePage - lead);
  return wide + lead;
}

}  // namespace

struct Pool::Mapping {
  void operator()(const std::byte* /*first_address*/) const {
    const std::lock_guard lock(pool->mutex_);
    pool->idle_.push_front({data, bytes, Clock::now()});
    pool->idle_bytes_ += bytes;
  }

  Pool* pool;
  void* data;
  int64_t bytes;
};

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
    ASSIGN_OR_RETURN(data, MapPages(size));
    madvise(data, size, MADV_HUGEPAGE);
  }
  return Buffer({static_cast<std::byte*>(data), Mapping{this, data, size}}, bytes);
}

bool Pool::IsMapped(const Buffer& buffer) { return buffer.deleter<Mapping>() != nullptr; }

// The new addresses are taken now, so that a system which is short of them refuses in good time.
absl::StatusOr<store::Lengthening> Pool::PrepareToLengthen(const Buffer& buffer, int64_t bytes) {
  Mapping& mapping = *buffer.deleter<Mapping>();
  const int64_t size = Footprint(bytes);
  mapping.pool->Trim(Clock::time_point::min());
  ASSIGN_OR_RETURN(std::byte* const addresses, MapPagesLike(mapping.data, size));
  const auto unmap = [size](std::byte* unused) { munmap(unused, size); };
  return [buffer, &mapping, size,
          to = std::unique_ptr<std::byte, decltype(unmap)>(
              addresses, unmap)]() mutable -> absl::StatusOr<Buffer> {
    void* const data =
        mremap(mapping.data, mapping.bytes, size, MREMAP_MAYMOVE | MREMAP_FIXED, to.release());
    if (data == MAP_FAILED) {
      return Error(Reason::kMemoryLimit, "the system cannot move ", FormatBytes(mapping.bytes),
                   "; raise the server's limit on address space (ulimit -v)");
    }
    mapping.data = data;
    mapping.bytes = size;
    return buffer.At(data, size);
  };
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
