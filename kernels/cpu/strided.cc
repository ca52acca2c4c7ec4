#include "kernels/cpu/strided.h"

#include "kernels/cpu/blocks.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

// Below this, a row is over before a vector loop has started.
constexpr int64_t kVectorRowBytes = 128;

// The same number of rows and columns as `block`, packed at `offset`.
Block Packed(const Block& block, int64_t offset) {
  return {offset, {block.rows.size, block.columns.size}, {block.columns.size, 1}};
}

template <class Width>
void CopyElements(Width width, const std::byte* in, int64_t in_stride, int64_t size, std::byte* out,
                  int64_t out_stride) {
  constexpr int64_t kGroup = 8;    // Elements for each prefetch.
  constexpr int64_t kAhead = 256;  // Elements.
  const auto move = [=](int64_t i) {
    width.Move(At(in, i * in_stride, width.bytes()), At(out, i * out_stride, width.bytes()));
  };
  int64_t i = 0;
  for (; i + kAhead < size; i += kGroup) {
    __builtin_prefetch(At(in, (i + kAhead) * in_stride, width.bytes()));
#pragma GCC unroll 8
    for (int64_t j = 0; j < kGroup; ++j) move(i + j);
  }
  for (; i < size; ++i) move(i);
}

// Copies between two blocks of equal sizes.
void CopyBlock(int width, const void* source, Block from, void* target, Block to) {
  const int64_t size = from.columns.size;
  if (to.columns.stride < 0) {
    for (Block* block : {&from, &to}) {
      block->offset += (size - 1) * block->columns.stride;
      block->columns.stride *= -1;
    }
  }
  const auto for_each_row = [&](auto copy) {
    const std::byte* in = At(source, from.offset, width);
    std::byte* out = At(target, to.offset, width);
    const int64_t in_step = from.rows.stride * width;
    const int64_t out_step = to.rows.stride * width;
    for (int64_t row = 0, rows = from.rows.size; row < rows; ++row) {
      copy(in + row * in_step, out + row * out_step);
    }
  };

  const int64_t in_stride = from.columns.stride;
  const int64_t out_stride = to.columns.stride;
  const bool vectors = out_stride == 1 && size * width >= kVectorRowBytes;
  if (in_stride == 1 && out_stride == 1) {
    VisitWidth(size * width, [&](auto row) {
      for_each_row([row](const std::byte* in, std::byte* out) { row.Move(in, out); });
    });
  } else if (vectors && in_stride == 0) {
    for_each_row([=](const std::byte* in, std::byte* out) { simd::Fill(width, in, size, out); });
  } else if (vectors && in_stride == -1) {
    for_each_row([=](const std::byte* in, std::byte* out) { simd::Reverse(width, in, size, out); });
  } else if (const simd::Loop column = vectors ? simd::ColumnLoop(width, in_stride) : nullptr) {
    for_each_row(
        [=](const std::byte* in, std::byte* out) { column(in, nullptr, nullptr, size, out); });
  } else {
    VisitWidth(width, [&](auto element) {
      for_each_row([=](const std::byte* in, std::byte* out) {
        CopyElements(element, in, in_stride, size, out, out_stride);
      });
    });
  }
}

}  // namespace

void ReadStrided(int width, const void* x, const Layout& layout, int64_t first, int64_t count,
                 std::byte* run) {
  int64_t done = 0;
  ForEachBlock(layout, first, count, [&](const Block& block) {
    CopyBlock(width, x, block, run, Packed(block, done));
    done += block.size();
  });
}

void WriteStrided(int width, void* x, const Layout& layout, int64_t first, int64_t count,
                  const std::byte* run) {
  int64_t done = 0;
  ForEachBlock(layout, first, count, [&](const Block& block) {
    CopyBlock(width, run, Packed(block, done), x, block);
    done += block.size();
  });
}

const std::byte* ViewStrided(int width, const void* x, const Layout& layout, int64_t first,
                             int64_t count, std::byte* run) {
  const Axis columns = layout.axes.back();
  if (columns.stride == 1 && first % columns.size + count <= columns.size) {
    return At(x, layout.OffsetOf(first), width);
  }
  ReadStrided(width, x, layout, first, count, run);
  return run;
}

const std::byte* Reader::Read(int64_t first, int64_t count) {
  if (in_place()) return At(data_, layout_.offset + first, width_);
  if (constant() && count <= held_) return tile_;
  held_ = count;
  return ViewStrided(width_, data_, layout_, first, count, tile_);
}

void Run(const Copy& copy, Pieces& pieces) {
  const int width = copy.width;
  const Layout from = copy.from.layout.Merged();
  const Layout to = copy.to_layout.Merged();
  pieces.Split(to.size(), PieceSize(width), [&](int64_t begin, int64_t end) {
    if (to.IsRun()) {
      return ReadStrided(width, copy.from.data, from, begin, end - begin,
                         At(copy.to, to.offset + begin, width));
    }
    Reader reader(width, copy.from.data, from);
    ForEachTile(begin, end, TileSize(width), [&](int64_t first, int64_t count) {
      WriteStrided(width, copy.to, to, first, count, reader.Read(first, count));
    });
  });
}

}  // namespace tensift::kernels::cpu
