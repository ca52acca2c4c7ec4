#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "core/tensor/tensor.h"
#include "server/store/disk/canvas.h"

namespace tensift::store {

// Makes a buffer longer, with memory that it holds until it is called or dropped. That copies
// nothing, but the bytes may move to another address, so no older handle to them may be read again.
using Lengthening = absl::AnyInvocable<absl::StatusOr<Buffer>() &&>;

// One request's memory on a device.
class Memory : public Allocator {
 public:
  // `bytes` is within the buffer's capacity.
  virtual absl::StatusOr<Lengthening> PrepareToLengthen(const Buffer& buffer, int64_t bytes) = 0;
};

// A device, as the store sees it.
class Place {
 public:
  Place(std::string name, int64_t store_limit)
      : name_(std::move(name)), store_limit_(store_limit) {}
  virtual ~Place() = default;

  const std::string& name() const { return name_; }
  virtual bool is_gpu() const = 0;
  int64_t store_limit() const { return store_limit_; }
  // Of resident tensors, of kept values, and of those about to be stored.
  int64_t stored_bytes() const { return stored_bytes_; }

  // The memory that resident tensors really take, which is a little more.
  int64_t held_bytes() const { return held_bytes_; }

  // Counts memory that is in no buffer against the device's limit. A negative number undoes that.
  virtual void Charge(int64_t bytes) = 0;

  // The memory that a buffer of `bytes` takes here.
  virtual int64_t FootprintOf(int64_t bytes) const = 0;
  // The most bytes to which one of its buffers can be lengthened.
  virtual int64_t CapacityOf(const Buffer& buffer) const = 0;

  // One of this device's tensors in host memory. Safe on any thread.
  virtual absl::StatusOr<Tensor> ToHost(Tensor tensor, Allocator& host) = 0;

  // Memory that belongs to no request, and a way to a buffer's bytes. Safe on any thread.
  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes, Allocator& host) = 0;
  virtual std::unique_ptr<Canvas> CanvasOf(const Buffer& buffer) = 0;

 private:
  friend class Rooms;

  const std::string name_;
  const int64_t store_limit_;
  // They grow only under the store's mutex.
  std::atomic<int64_t> stored_bytes_ = 0;
  std::atomic<int64_t> held_bytes_ = 0;
};

}  // namespace tensift::store
