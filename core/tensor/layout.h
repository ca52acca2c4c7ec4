#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/tensor/shape.h"

namespace tensift {

struct Axis {
  int64_t size;
  int64_t stride;  // In elements. Zero repeats an element; negative walks backwards.

  friend bool operator==(const Axis&, const Axis&) = default;
};

// Where a sequence of elements lies in a buffer. Position i of the sequence is the i-th
// coordinate of `axes` in row-major order, and lies at `offset` + the sum of coordinate * stride.
//
//   Layout{.axes = {{2, 1}, {3, 2}}} visits 0 2 4 1 3 5: a (3, 2) tensor, transposed.
//
// Operands of one primitive agree on the number of positions and need not agree on the axes.
struct Layout {
  static Layout Contiguous(int64_t size) { return {.axes = {{size, 1}}}; }

  // A row-major tensor of shape `from` as it looks broadcast to `to`, with one axis for each of
  // `to`. Axes of `from` beyond the rank of `to` must be leading ones.
  static Layout Broadcast(ShapeSpan from, ShapeSpan to);

  // The number of positions.
  int64_t size() const;

  int64_t OffsetOf(int64_t position) const;

  // The lowest and the highest offset, if there is any position.
  std::pair<int64_t, int64_t> Reach() const;

  // The same sequence in the fewest axes, and at least one. Unless the sequence has fewer than
  // two positions, every axis of the result has two or more.
  Layout Merged() const;

  // Whether this merged layout is one ascending run.
  bool IsRun() const { return axes.size() == 1 && axes[0].stride == 1; }
  // Whether this merged layout repeats one element.
  bool IsConstant() const { return axes.size() == 1 && axes[0].stride == 0; }

  friend bool operator==(const Layout&, const Layout&) = default;

  int64_t offset = 0;
  absl::InlinedVector<Axis, 4> axes;
};

}  // namespace tensift
