#include "kernels/cuda/tiling.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <span>

#include "core/base/units.h"

namespace tensift::kernels::cuda {
namespace {

// Enough to repay the listing of a box's bits, and few enough that 64 MiB fill an H100 with warps.
// Reasoned, and not yet measured.
constexpr int kBoxBytes = 16 * kKiB;

std::span<Axis> OuterAxes(Layout& layout) { return {layout.axes.data(), layout.axes.size() - 1}; }

BoxedMask::Side Cut(int64_t size, int per_box) {
  return {size, per_box, Divisor::Of(CeilDiv(size, per_box))};
}

}  // namespace

int64_t Streak(const Layout& merged, int64_t stride) {
  return merged.axes.back().stride == stride ? merged.axes.back().size : 1;
}

View::View(int width, const void* data, const Layout& elements)
    : first(static_cast<std::byte*>(const_cast<void*>(data)) + elements.offset * width),
      layout(Layout{.axes = elements.axes}.Merged()) {}

int JoinElements(int width, std::initializer_list<View*> views, Layout* mask) {
  int64_t joined = kVectorBytes / width;
  if (mask) joined = std::gcd(joined, Streak(*mask, 0));
  for (View* view : views) {
    joined = std::gcd(joined, Streak(view->layout, 1));
    joined = std::gcd(joined, reinterpret_cast<intptr_t>(view->first) / width);
    for (const Axis& axis : OuterAxes(view->layout)) joined = std::gcd(joined, axis.stride);
  }

  const auto shorten = [&](Layout& layout) {
    layout.axes.back().size /= joined;
    layout = layout.Merged();
  };
  if (mask) shorten(*mask);
  for (View* view : views) {
    for (Axis& axis : OuterAxes(view->layout)) axis.stride /= joined;
    shorten(view->layout);
  }
  return width * static_cast<int>(joined);
}

std::optional<BoxedMask> CutIntoBoxes(int width, const uint64_t* words, const int64_t* counts,
                                      const Layout& layout) {
  std::span<const Axis> axes = layout.axes;
  const int64_t inner = Streak(layout, 0);
  if (axes.back().stride == 0) axes = axes.first(axes.size() - 1);
  if (axes.size() > 2) return std::nullopt;
  // Merged axes take turns, so the last is now of bits, and one before it repeats them.
  const int64_t bits = axes.empty() ? 1 : axes.back().size;
  const int64_t outer = axes.size() == 2 ? axes.front().size : 1;

  const int positions = std::min(kBoxBytes / width, BoxedMask::kMaxPositions);
  const int box_inner = std::min<int64_t>(inner, positions);
  const int box_bits =
      std::bit_floor<unsigned>(std::min(positions / box_inner, BoxedMask::kMaxBits));
  const int64_t outer_that_fits = positions / (box_inner * std::min<int64_t>(bits, box_bits));
  const int64_t outer_in_reach = std::numeric_limits<uint32_t>::max() / (bits * inner);
  const int box_outer = std::clamp<int64_t>(outer_in_reach, 1, outer_that_fits);
  return BoxedMask{words, counts, Cut(outer, box_outer), Cut(bits, box_bits),
                   Cut(inner, box_inner)};
}

}  // namespace tensift::kernels::cuda
