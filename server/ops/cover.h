#pragma once

#include <cstdint>

#include "server/ops/slicing.h"

namespace tensift::ops {

// How a mask lies over a value: the value's axes in three groups, with the mask over the middle
// one. Selecting turns that group into one axis, with a place for each true element.
//
//   x[:, mask] for x (2, 3, 4) and mask (3,):  outer (2,), covered (3,), inner (4,)
struct Cover {
  // The shape of every element, selected or not.
  Shape Whole() const { return Concat(outer, covered, inner); }
  // The bit of each of those elements.
  Layout BitLayout() const;

  // The shape of the selection, for a mask with `trues` true elements.
  Shape Selected(int64_t trues) const;

  // Whether a value of `shape` broadcasts to any selection, being the same at each true element.
  bool IsSameForEach(ShapeSpan shape) const;
  // How such a value looks in the shape Whole().
  Slicing Spread(ShapeSpan shape) const;

  friend bool operator==(const Cover&, const Cover&) = default;

  Shape outer;
  Shape covered;
  Shape inner;
  Shape mask;  // Broadcasts to `covered`.
};

}  // namespace tensift::ops
