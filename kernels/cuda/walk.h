// Layouts and divisors in the form that a kernel takes them.
#pragma once

#include <cstdint>
#include <limits>

#include "core/tensor/layout.h"

namespace tensift::kernels::cuda {

// A size by which to divide. A GPU takes about a hundred instructions to divide 64-bit numbers, and
// a few to multiply them.
struct Divisor {
  static Divisor Of(int64_t size) { return {size, std::numeric_limits<uint64_t>::max() / size}; }

  int64_t size;
  uint64_t reciprocal;  // In units of 2^-64, and at most one unit short.
};

// A layout that holds no pointer. It has at least one axis, and the fewer the faster.
struct Walk {
  struct Step : Divisor {
    int64_t stride;
  };

  explicit Walk(const Layout& layout) : offset(layout.offset) {
    for (const Axis& axis : layout.axes) axes[rank++] = {Divisor::Of(axis.size), axis.stride};
  }

  int64_t offset;
  int rank = 0;
  // Each merged axis at least doubles the number of positions, which is an int64_t.
  Step axes[kMaxRank] = {};
};

}  // namespace tensift::kernels::cuda
