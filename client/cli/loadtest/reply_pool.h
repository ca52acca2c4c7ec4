#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/tensor/buffer.h"

namespace tensift::loadtest {

// Lends out the memory of earlier replies, since fresh pages cost more than a reply's transfer. It
// grows to one buffer for each reply in flight, and must outlive them. Thread-safe.
class ReplyPool : public Allocator {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    Buffer buffer = Take();
    if (buffer.size() < bytes) {
      ASSIGN_OR_RETURN(buffer, Heap().Allocate(bytes));
    }
    const auto give_back = [this, buffer](std::byte*) {
      const std::lock_guard lock(mutex_);
      idle_.push_back(buffer);
    };
    return Buffer(std::shared_ptr<std::byte>(buffer.data(), give_back), bytes);
  }

 private:
  Buffer Take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return {};
    Buffer newest = std::move(idle_.back());
    idle_.pop_back();
    return newest;
  }

  std::mutex mutex_;
  std::vector<Buffer> idle_;  // Guarded by mutex_.
};

}  // namespace tensift::loadtest
