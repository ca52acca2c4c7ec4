#include "server/ops/cover.h"

#include <algorithm>

#include "server/ops/axes.h"

namespace tensift::ops {

Layout Cover::BitLayout() const {
  return Layout::Broadcast(Concat(mask, Shape(inner.size(), 1)), Whole());
}

Shape Cover::Selected(int64_t trues) const {
  const int64_t repeats = ElementCount(covered) / std::max<int64_t>(ElementCount(mask), 1);
  return Concat(outer, {trues * repeats}, inner);
}

bool Cover::IsSameForEach(ShapeSpan shape) const {
  return CheckAssignable(shape, Concat(outer, {1}, inner)).ok();
}

Slicing Cover::Spread(ShapeSpan shape) const {
  Slicing slicing = Slicing::Broadcast(shape, Concat(outer, {1}, inner));
  auto* at = slicing.axes.erase(slicing.axes.begin() + outer.size());
  for (const int64_t size : covered) at = slicing.axes.insert(at, Slicing::Range{size}) + 1;
  return slicing;
}

}  // namespace tensift::ops
