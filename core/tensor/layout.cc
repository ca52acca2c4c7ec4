#include "core/tensor/layout.h"

namespace tensift {

Layout Layout::Broadcast(ShapeSpan from, ShapeSpan to) {
  Layout layout;
  layout.axes.resize(to.size());
  int64_t stride = 1;
  for (size_t back = 1; back <= to.size(); ++back) {
    const int64_t own = back <= from.size() ? from[from.size() - back] : 1;
    layout.axes[to.size() - back] = {to[to.size() - back], own == 1 ? 0 : stride};
    stride *= own;
  }
  return layout;
}

int64_t Layout::size() const {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.size;
  return product;
}

int64_t Layout::OffsetOf(int64_t position) const {
  int64_t at = offset;
  for (size_t i = axes.size(); i-- > 0 && position != 0;) {
    at += position % axes[i].size * axes[i].stride;
    position /= axes[i].size;
  }
  return at;
}

std::pair<int64_t, int64_t> Layout::Reach() const {
  int64_t lowest = offset;
  int64_t highest = offset;
  for (const Axis& axis : axes)
    (axis.stride < 0 ? lowest : highest) += (axis.size - 1) * axis.stride;
  return {lowest, highest};
}

Layout Layout::Merged() const {
  if (const int64_t positions = size(); positions <= 1) return {offset, {{positions, 1}}};
  Layout merged{.offset = offset};
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!merged.axes.empty() && merged.axes.back().stride == axis.size * axis.stride) {
      merged.axes.back() = {merged.axes.back().size * axis.size, axis.stride};
    } else {
      merged.axes.push_back(axis);
    }
  }
  return merged;
}

}  // namespace tensift
