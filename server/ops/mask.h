// Masks, and how one lies over the axes of a tensor.
#pragma once

#include <cstdint>

#include "kernels/primitives.h"
#include "server/ops/context.h"

namespace tensift::ops {

// Refuses any dtype but bool, for the operations that follow PyTorch.
absl::Status CheckBoolMask(const Tensor& mask);

// Refuses a mask that does not match the axes of `x` from `start` on, as NumPy does.
absl::Status CheckMaskCovers(ShapeSpan mask, ShapeSpan x, int start);

// The running counts of a packed tensor. The last is the number of true elements.
absl::StatusOr<Tensor> BlockCounts(Context& context, const Tensor& bits);

struct CountedMask {
  // For a primitive that reads the bits in the order of `layout`.
  kernels::Mask Over(Layout layout) const {
    return {{bits.buffer.data<uint64_t>(), std::move(layout)}, counts.buffer.data<int64_t>()};
  }

  Tensor bits;
  Tensor counts;
  int64_t trues = 0;
};

// Packs and counts `mask`, and waits for the total. `guess` is as in Context::Read.
absl::StatusOr<CountedMask> Count(Context& context, Tensor mask, int64_t guess = kMaxElements);

// Writes layout.OffsetOf(p) to `out` for the position p of each true element.
absl::Status WritePositions(Context& context, const CountedMask& mask, Layout layout, int64_t* out);

// Elements of a tensor in three groups of axes, with a mask over the middle one. Selecting turns
// that group into one axis, with a place for each true element.
//
//   x[:, mask] for x (2, 3, 4) and mask (3,):  outer {2, 12}, covered {3, 4}, inner {4, 1}
struct MaskedView {
  // Every element, selected or not.
  Layout Elements() const;
  // The bit of each of those elements.
  Layout MaskLayout() const;
  // How often each bit is read within the covered axes.
  int64_t Repeats() const;
  // The shape of the selection, for a mask with `trues` true elements.
  Shape SelectedShape(int64_t trues) const;

  Layout outer;
  Layout covered;
  Layout inner;
  Shape mask_shape;  // Broadcasts to the covered axes.
};

// A mask over the axes of `x` from `start` on, which CheckMaskCovers has accepted.
MaskedView Cover(const Layout& x, int start, const Shape& mask_shape);

// The selected elements of the unpacked tensor `x`.
absl::StatusOr<Tensor> Select(Context& context, const Tensor& x, const MaskedView& view,
                              Tensor mask);

}  // namespace tensift::ops
