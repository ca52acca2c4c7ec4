#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "core/tensor/tensor.h"
#include "server/store/key.h"

namespace tensift::store {

// Expiries and versions outlive the process, so they follow the wall clock.
using Clock = std::chrono::system_clock;

// What the disk says of one version of a tensor, apart from its elements.
struct Label {
  Tensor header() const { return {dtype, shape}; }
  int64_t bytes() const { return header().byte_size(); }

  Key key;
  int64_t version = 0;
  DType dtype = DType::kBool;
  Shape shape;
  std::optional<std::chrono::sys_time<std::chrono::milliseconds>> expiry;
};

}  // namespace tensift::store
