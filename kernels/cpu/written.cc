// Which bytes a primitive may store to.

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <variant>

#include "kernels/cpu/blocks.h"
#include "kernels/cpu/cpu_stream.h"
#include "kernels/cpu/row_mask.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels {
namespace {

class Stores {
 public:
  using Visit = absl::FunctionRef<void(const std::byte*, const std::byte*)>;

  Stores(int width, const void* x, Visit visit) : width_(width), x_(x), visit_(visit) {}

  // Elements that lie close together count as one range.
  void Everywhere(const Layout& layout) const {
    const auto shorter = [](Axis a, Axis b) { return std::abs(a.stride) < std::abs(b.stride); };
    const auto* longest = std::ranges::max_element(layout.axes, shorter);
    if (longest == layout.axes.end() || std::abs(longest->stride) * width_ <= cpu::kTileBytes) {
      const auto [lowest, highest] = layout.Reach();
      return visit_(cpu::At(x_, lowest, width_), cpu::At(x_, highest + 1, width_));
    }
    Layout rest = layout;
    rest.axes.erase(rest.axes.begin() + (longest - layout.axes.begin()));
    for (int64_t i = 0; i < longest->size; ++i, rest.offset += longest->stride) Everywhere(rest);
  }

  // A vector loop may write back what it does not change, so a tile with a true bit counts whole.
  void Under(const Bits& bits, const Layout& layout) const {
    const cpu::RowMask mask(width_, bits);
    const int64_t size = mask.row_size();
    const Layout merged = layout.Merged();
    const auto tile = [&](int64_t first, int64_t count, const uint64_t*) {
      cpu::ForEachBlock(merged, first * size, count * size, [&](const cpu::Block& block) {
        Everywhere({block.offset, {block.rows, block.columns}});
      });
    };
    const int64_t piece = cpu::PieceSize(mask.row_bytes());
    cpu::ForEachTile(0, mask.rows(), piece, [&](int64_t first, int64_t count) {
      mask.ForEachTrueTile(first, first + count, /*in_place=*/false, tile);
    });
  }

  void At(const Picks& picks) const {
    Layout row = picks.inner.Merged();
    const int64_t shift = row.offset;
    for (int64_t i = 0, slabs = picks.outer.size(); i < slabs; ++i) {
      const int64_t slab = picks.outer.OffsetOf(i) + shift;
      for (int64_t j = 0; j < picks.count; ++j) {
        row.offset = slab + picks.offsets[j];
        Everywhere(row);
      }
    }
  }

 private:
  int width_;
  const void* x_;
  Visit visit_;
};

}  // namespace

void ForEachWritten(const Primitive& write, Stores::Visit visit) {
  const auto all_of = [](const Bits& bits) { return Layout::Contiguous(bits.layout.size()); };
  if (const auto* copy = std::get_if<Copy>(&write)) {
    Stores(copy->width, copy->to, visit).Everywhere(copy->to_layout.Merged());
  } else if (const auto* blend = std::get_if<Blend>(&write)) {
    Stores(blend->width, blend->x, visit).Under(blend->mask, all_of(blend->mask));
  } else if (const auto* expand = std::get_if<Expand>(&write)) {
    Stores(expand->width, expand->x, visit).Under(expand->mask.bits, all_of(expand->mask.bits));
  } else if (const auto* scatter = std::get_if<Scatter>(&write)) {
    Stores(scatter->width, scatter->x, visit).At(scatter->picks);
  } else {
    const auto& [tape, out, layout, mask] = std::get<Evaluate>(write);
    const Stores stores(Width(tape.back().type.dtype), out, visit);
    mask ? stores.Under(*mask, layout) : stores.Everywhere(layout.Merged());
  }
}

}  // namespace tensift::kernels
