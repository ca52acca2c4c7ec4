#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"

namespace tensift {

// A shared handle to bytes in host or device memory. The last handle frees them.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> bytes, int64_t size) : bytes_(std::move(bytes)), size_(size) {}

  // Bytes that stay valid while `owner` lives.
  template <class Owner>
  Buffer(std::shared_ptr<Owner> owner, void* data, int64_t size)
      : bytes_(std::move(owner), static_cast<std::byte*>(data)), size_(size) {}

  // The address of the index-th T, or null if there are no bytes.
  template <class T = std::byte>
  T* data(int64_t index = 0) const {
    return bytes_ ? reinterpret_cast<T*>(bytes_.get()) + index : nullptr;
  }

  int64_t size() const { return size_; }

  // `size` of these bytes from `offset` on. It keeps all of them alive.
  Buffer Part(int64_t offset, int64_t size) const { return {bytes_, data(offset), size}; }

  // For an allocator: the deleter that it gave these bytes, or null if that has another type.
  template <class Deleter>
  Deleter* deleter() const {
    return std::get_deleter<Deleter>(bytes_);
  }
  // For an allocator that has moved or resized them: a handle to the same allocation as it is now.
  Buffer At(void* data, int64_t size) const { return {bytes_, data, size}; }

  // Whether the two are handles to one allocation, or to parts of it.
  bool Shares(const Buffer& other) const {
    return size_ > 0 && !bytes_.owner_before(other.bytes_) && !other.bytes_.owner_before(bytes_);
  }

  // The number of handles to these bytes. The holder of the only one may overwrite them.
  int64_t handles() const {
    const int64_t count = bytes_.use_count();
    // use_count is a relaxed load. Dropping a handle orders this thread after those that had one.
    std::shared_ptr(bytes_).reset();
    return count;
  }

 private:
  std::shared_ptr<std::byte> bytes_;
  int64_t size_ = 0;
};

class Allocator {
 public:
  virtual ~Allocator() = default;

  // Uninitialised bytes, aligned for every dtype.
  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes) = 0;
};

// The process's own heap. Safe on any thread.
Allocator& Heap();

}  // namespace tensift
