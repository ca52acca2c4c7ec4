// Walks part of a layout two axes at a time, so that short rows cost no arithmetic each.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/tensor/layout.h"

namespace tensift::kernels::cpu {

// Consecutive positions that form a rectangle.
struct Block {
  int64_t size() const { return rows.size * columns.size; }

  int64_t offset;
  Axis rows;
  Axis columns;
};

// Calls `visit` with the blocks that make up `count` positions from `first` of a merged layout.
template <class Visit>
void ForEachBlock(const Layout& layout, int64_t first, int64_t count, Visit visit) {
  const size_t rank = layout.axes.size();
  const Axis columns = layout.axes[rank - 1];
  if (rank == 1) {
    return visit(Block{layout.offset + first * columns.stride, {1, 0}, {count, columns.stride}});
  }
  const Axis rows = layout.axes[rank - 2];
  const Axis planes = rank > 2 ? layout.axes[rank - 3] : Axis{1, 0};

  while (count > 0) {
    // How many steps of `unit` positions both the axis and the count have left.
    const auto steps = [&](Axis axis, int64_t unit) {
      return std::min(count / unit, axis.size - first / unit % axis.size);
    };
    Block block{layout.OffsetOf(first), {1, rows.stride}, {steps(columns, 1), columns.stride}};
    if (block.columns == columns) block.rows.size = steps(rows, columns.size);
    const int64_t blocks = block.rows == rows ? steps(planes, block.size()) : 1;
    for (int64_t i = 0; i < blocks; ++i, block.offset += planes.stride) visit(block);
    first += blocks * block.size();
    count -= blocks * block.size();
  }
}

// out[i] = layout.OffsetOf(first + i), for a merged layout.
inline void ListOffsets(const Layout& layout, int64_t first, int64_t count, int64_t* out) {
  ForEachBlock(layout, first, count, [&](Block block) {
    for (int64_t row = 0; row < block.rows.size; ++row, block.offset += block.rows.stride) {
      for (int64_t i = 0; i < block.columns.size; ++i) {
        *out++ = block.offset + i * block.columns.stride;
      }
    }
  });
}

}  // namespace tensift::kernels::cpu
