// How a primitive's elements are shared out among threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "kernels/cuda/kernel.h"

namespace tensift::kernels::cuda {

// How many positions in a row lie `stride` apart in a merged layout, from any multiple of that
// number on.
int64_t Streak(const Layout& merged, int64_t stride);

// Elements, from the address of the first. The layout is merged, and has no offset.
struct View {
  View(int width, const void* data, const Layout& elements);

  std::byte* first;
  Layout layout;
};

// Joins neighbouring elements into as wide ones as every view allows, and returns the new width.
// If there is a `mask`, which must be merged, only elements that share a bit are joined.
//
//   Rows of 6 float32 under a row mask become rows of 3 elements of 8 bytes.
int JoinElements(int width, std::initializer_list<View*> views, Layout* mask = nullptr);

// Nothing, unless the mask's merged `layout` has one axis of bits.
std::optional<BoxedMask> CutIntoBoxes(int width, const uint64_t* words, const int64_t* counts,
                                      const Layout& layout);

}  // namespace tensift::kernels::cuda
