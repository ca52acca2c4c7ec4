#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "tensor/tensor.h"

namespace tensift::store {

// A device, as the store sees it.
class Place {
 public:
  Place(std::string name, int64_t store_limit)
      : name_(std::move(name)), store_limit_(store_limit) {}
  virtual ~Place() = default;

  const std::string& name() const { return name_; }
  int64_t store_limit() const { return store_limit_; }
  // Of resident tensors, and of those about to be stored.
  int64_t stored_bytes() const { return stored_bytes_; }

  // One of this device's tensors in host memory. Safe on any thread.
  virtual absl::StatusOr<Tensor> ToHost(Tensor tensor, Allocator& host) = 0;

 private:
  friend class Store;

  const std::string name_;
  const int64_t store_limit_;
  std::atomic<int64_t> stored_bytes_ = 0;  // Changed only under the store's mutex.
};

}  // namespace tensift::store
