// Moves elements between any layout and contiguous memory, which is all that the vector loops know.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/layout.h"
#include "kernels/cpu/pieces.h"

namespace tensift::kernels::cpu {

// run[i] = x[layout.OffsetOf(first + i)] for each i below `count`. The layout is merged.
void ReadStrided(int width, const void* x, const Layout& layout, int64_t first, int64_t count,
                 std::byte* run);

// The reverse.
void WriteStrided(int width, void* x, const Layout& layout, int64_t first, int64_t count,
                  const std::byte* run);

// The same elements as ReadStrided gives: in place if they are contiguous, and otherwise in `run`.
const std::byte* ViewStrided(int width, const void* x, const Layout& layout, int64_t first,
                             int64_t count, std::byte* run);

// Shows one thread any sequence of elements as contiguous tiles.
class Reader {
 public:
  Reader(int width, const void* data, const Layout& layout)
      : width_(width), data_(data), layout_(layout.Merged()) {}

  // Whether every element is the same one.
  bool constant() const { return layout_.IsConstant(); }

  // Whether the whole sequence is contiguous, so that a read may have any length.
  bool in_place() const { return layout_.IsRun(); }

  // At most kTileBytes of elements, valid until the next call. Those that are contiguous already
  // are not copied.
  const std::byte* Read(int64_t first, int64_t count);

 private:
  alignas(64) std::byte tile_[kTileBytes];
  int width_;
  const void* data_;
  Layout layout_;
  int64_t held_ = 0;  // Elements in `tile_`.
};

}  // namespace tensift::kernels::cpu
