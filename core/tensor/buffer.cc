#include "core/tensor/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/units.h"

namespace tensift {
namespace {

class HeapAllocator : public Allocator {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    // Touching fresh memory in 4 KiB pages costs several times a copy into it.
    constexpr int64_t kHugePage = 2 * kMiB;
    const bool huge = bytes >= 2 * kHugePage;
    void* data = nullptr;
    if (posix_memalign(&data, huge ? kHugePage : 64, std::max<int64_t>(bytes, 1)) != 0) {
      return Error(Reason::kMemoryLimit, "the system cannot supply ", FormatBytes(bytes),
                   "; work in parts, or free some of its memory");
    }
    if (huge) madvise(data, bytes, MADV_HUGEPAGE);
    return Buffer({static_cast<std::byte*>(data), std::free}, bytes);
  }
};

}  // namespace

Allocator& Heap() {
  static HeapAllocator heap;
  return heap;
}

}  // namespace tensift
