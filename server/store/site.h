#pragma once

#include <shared_mutex>

#include "core/tensor/buffer.h"

namespace tensift::store {

// Where one of the store's buffers lies, for those who read it without a claim. An append may move
// it, and holds the mutex alone to do so.
struct Site {
  std::shared_mutex mutex;
  Buffer buffer;
};

}  // namespace tensift::store
