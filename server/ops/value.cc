#include "server/ops/value.h"

#include "core/base/overloaded.h"
#include "server/ops/axes.h"

namespace tensift::ops {

Shape Picked::shape() const { return Concat(ShapeOf(outer), offsets.shape, ShapeOf(inner)); }

Layout Picked::WithoutOffsets() const {
  Layout layout{outer.offset + inner.offset, outer.axes};
  for (const int64_t size : offsets.shape) layout.axes.push_back({size, 0});
  layout.axes.insert(layout.axes.end(), inner.axes.begin(), inner.axes.end());
  return layout;
}

void Value::State::ForEachHandle(absl::FunctionRef<void(const Buffer&)> visit) const {
  const auto of_formula = [&](const Formula& read) {
    for (const Buffer& buffer : read.buffers()) {
      if (buffer.size() > 0) visit(buffer);
    }
  };
  const Overloaded of_where{
      [](Patch::Everywhere) {},
      [&](const Patch::UnderMask& mask) { visit(mask.bits.buffer); },
      [&](const Patch::InOrder& order) { visit(order.mask.bits.buffer); },
      [&](const Picked& picked) { visit(picked.offsets.buffer); },
  };
  of_formula(formula);
  if (where) of_formula(*where);
  if (filter) visit(filter->mask.bits.buffer);
  for (const Patch& patch : patches) {
    of_formula(patch.values);
    if (patch.within) of_formula(*patch.within);
    std::visit(of_where, patch.where);
  }
}

int64_t Value::State::HandlesTo(const Buffer& buffer) const {
  int64_t handles = 0;
  ForEachHandle([&](const Buffer& own) { handles += own.Shares(buffer) ? 1 : 0; });
  return handles;
}

}  // namespace tensift::ops
