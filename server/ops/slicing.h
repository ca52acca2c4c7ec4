#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "core/tensor/layout.h"

namespace tensift::ops {

// A basic index, a transposition or a broadcast: a way to see a value that moves no element. It
// speaks of axes and not of strides, so it applies to any layout of the value's shape.
//
//   x[2, None, ::-1] for x (4, 5):  starts {2, 4}, axes {1, kNone} and {5, 1, -1}
struct Slicing {
  static constexpr int kNone = -1;

  struct Range {
    friend bool operator==(const Range&, const Range&) = default;

    int64_t size;
    int source = kNone;  // The value's axis along which it goes. With none, it repeats.
    int64_t step = 1;
  };

  // A value of shape `from` as it looks broadcast to `to`. Axes of `from` beyond the rank of `to`
  // must be leading ones.
  static Slicing Broadcast(ShapeSpan from, ShapeSpan to);
  static Slicing All(ShapeSpan shape) { return Broadcast(shape, shape); }

  Shape shape() const;

  // In the result, each axis of size one has stride zero, so that equal views compare equal.
  Layout Of(const Layout& layout) const;

  friend bool operator==(const Slicing&, const Slicing&) = default;

  Shape starts;  // The first element's coordinates. Those left out at the end are zero.
  absl::InlinedVector<Range, 4> axes;
};

// False only if no element lies in both layouts.
bool MayOverlap(const Layout& a, const Layout& b);

}  // namespace tensift::ops
