#include "server/ops/slicing.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

namespace tensift::ops {
namespace {

// Whether the offsets of the two differ even modulo `period`, as those of two columns do modulo the
// length of a row.
bool AreApartWithin(int64_t period, Layout a, Layout b) {
  for (Layout* layout : {&a, &b}) {
    for (Axis& axis : layout->axes) axis.stride %= period;
  }
  const auto [a_low, a_high] = a.Reach();
  const auto [b_low, b_high] = b.Reach();
  const int64_t gap = ((b_low - a_low) % period + period) % period;
  return gap > a_high - a_low && gap + (b_high - b_low) < period;
}

}  // namespace

Slicing Slicing::Broadcast(ShapeSpan from, ShapeSpan to) {
  Slicing slicing;
  auto source = static_cast<int>(std::ssize(from) - std::ssize(to));
  for (const int64_t size : to) {
    slicing.axes.push_back({size, source >= 0 && from[source] == size ? source : kNone});
    ++source;
  }
  return slicing;
}

Shape Slicing::shape() const {
  Shape shape;
  for (const Range& range : axes) shape.push_back(range.size);
  return shape;
}

Layout Slicing::Of(const Layout& layout) const {
  Layout sliced{layout.offset};
  for (size_t i = 0; i < starts.size(); ++i) sliced.offset += starts[i] * layout.axes[i].stride;
  for (const auto& [size, source, step] : axes) {
    const bool moves = size > 1 && source != kNone;
    sliced.axes.push_back({size, moves ? step * layout.axes[source].stride : 0});
  }
  return sliced;
}

bool MayOverlap(const Layout& a, const Layout& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const auto [a_low, a_high] = a.Reach();
  const auto [b_low, b_high] = b.Reach();
  if (a_high < b_low || b_high < a_low) return false;
  const auto parts_them = [&](const Axis& axis) {
    return axis.stride != 0 && AreApartWithin(std::abs(axis.stride), a, b);
  };
  return std::ranges::none_of(a.axes, parts_them) && std::ranges::none_of(b.axes, parts_them);
}

}  // namespace tensift::ops
