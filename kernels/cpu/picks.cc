// The primitives behind indexing with integer arrays.

#include <algorithm>
#include <atomic>

#include "kernels/cpu/blocks.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/run.h"
#include "kernels/cpu/strided.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

constexpr int64_t kTilePicks = TileSize(sizeof(int64_t));
// How many picks ahead to ask for memory. On Zen 4, 32 take a fifth longer.
constexpr int64_t kLookAhead = 64;

void LowerTo(int64_t& shared, int64_t value) {
  const std::atomic_ref<int64_t> lowest(shared);
  int64_t seen = lowest.load();
  while (value < seen && !lowest.compare_exchange_weak(seen, value)) {
  }
}

// Picks as a sequence of rows: one for each outer position and offset, laid out as `inner`.
class Rows {
 public:
  Rows(int width, const Picks& picks)
      : width_(width),
        picks_{picks.outer.Merged(), picks.offsets, picks.count, picks.inner.Merged()},
        size_(picks.inner.size()) {}

  const Layout& inner() const { return picks_.inner; }
  int64_t size() const { return size_; }

  // Short rows are moved many at a time, and so are never cut.
  bool are_short() const { return inner().IsRun() ? size_ * width_ <= 1024 : size_ <= 16; }

  int64_t piece_size() const {
    const int64_t most = kPieceBytes / width_;
    return size_ > most ? most : most / size_ * size_;
  }

  // For long rows: calls visit(offset, column, position, count) for each row's share of the
  // positions [begin, end).
  template <class Visit>
  void ForEachPart(int64_t begin, int64_t end, Visit visit) const {
    while (begin < end) {
      const int64_t row = begin / size_;
      const int64_t column = begin % size_;
      const int64_t count = std::min(size_ - column, end - begin);
      visit(picks_.outer.OffsetOf(row / picks_.count) + picks_.offsets[row % picks_.count], column,
            begin, count);
      begin += count;
    }
  }

  // For short rows: calls move(width, offset, i) so as to cover each i below `count`, where
  // `offset` is that of position first + i. A contiguous row takes one call. Calls that name one
  // element come in order. Both `first` and `count` are whole rows.
  template <class Move>
  void ForEachMove(const void* x, int64_t first, int64_t count, Move move) const {
    int64_t listed[kTilePicks];
    const int64_t size = size_;
    const int64_t width = width_;
    const int64_t moves = inner().IsRun() ? 1 : size;
    ForEachTile(first / size, (first + count) / size, kTilePicks, [&](int64_t row, int64_t rows) {
      int64_t base = 0;
      const int64_t* offsets = Offsets(row, rows, listed, base);
      for (int64_t k = 0; k < moves; ++k) {
        const int64_t shift = base + inner().OffsetOf(k);
        const int64_t start = row * size - first + k;
        VisitWidth(size / moves * width, [=](auto moved) {
          for (int64_t j = 0; j < rows; ++j) {
            if (j + kLookAhead < rows) PrefetchToL2(At(x, shift + offsets[j + kLookAhead], width));
            move(moved, shift + offsets[j], start + j * size);
          }
        });
      }
    });
  }

 private:
  // The offsets of `count` rows from `first`, less `base`: in place, or else written to `listed`.
  const int64_t* Offsets(int64_t first, int64_t count, int64_t* listed, int64_t& base) const {
    const int64_t picks = picks_.count;
    const int64_t outer = first / picks;
    int64_t pick = first % picks;
    if (pick + count <= picks) {
      base = picks_.outer.OffsetOf(outer);
      return picks_.offsets + pick;
    }
    int64_t bases[kTilePicks];
    ListOffsets(picks_.outer, outer, CeilDiv(pick + count, picks), bases);
    for (int64_t i = 0, current = 0; i < count; ++i) {
      listed[i] = bases[current] + picks_.offsets[pick];
      if (++pick == picks) pick = 0, ++current;
    }
    return listed;
  }

  int width_;
  Picks picks_;
  int64_t size_;
};

void ScatterPiece(const Scatter& scatter, const Rows& rows, int64_t begin, int64_t end) {
  const int width = scatter.width;
  void* x = scatter.x;
  Reader reader(width, scatter.values.data, scatter.values.layout);
  if (rows.are_short()) {
    const int64_t tile_size = TileSize(width) / rows.size() * rows.size();
    return ForEachTile(begin, end, tile_size, [&](int64_t first, int64_t count) {
      const std::byte* values = reader.Read(first, count);
      rows.ForEachMove(x, first, count, [=](auto moved, int64_t offset, int64_t i) {
        moved.Move(At(values, i, width), At(x, offset, width));
      });
    });
  }
  rows.ForEachPart(begin, end, [&](int64_t offset, int64_t column, int64_t start, int64_t size) {
    ForEachTile(0, size, TileSize(width), [&](int64_t first, int64_t count) {
      WriteStrided(width, At(x, offset, width), rows.inner(), column + first, count,
                   reader.Read(start + first, count));
    });
  });
}

}  // namespace

void Run(const IndexOffsets& index, Pieces& pieces) {
  constexpr int kWidth = sizeof(int64_t);
  pieces.Split(index.index.layout.size(), PieceSize(kWidth), [&](int64_t begin, int64_t end) {
    Reader reader(kWidth, index.index.data, index.index.layout);
    int64_t first_bad = end;
    ForEachTile(begin, end, kTilePicks, [&](int64_t first, int64_t count) {
      const auto* values = reinterpret_cast<const int64_t*>(reader.Read(first, count));
      const auto [size, stride] = index.axis;
      const int64_t wrap = index.index.dtype == DType::kInt64 ? size : 0;
      const bool accumulate = index.accumulate;
      int64_t* offsets = index.offsets + first;
      for (int64_t i = 0; i < count; ++i) {
        int64_t value = values[i] + (values[i] >> 63 & wrap);
        if (static_cast<uint64_t>(value) >= static_cast<uint64_t>(size)) [[unlikely]] {
          first_bad = std::min(first_bad, first + i);
          value = 0;
        }
        offsets[i] = value * stride + (accumulate ? offsets[i] : 0);
      }
    });
    if (first_bad != end) LowerTo(*index.first_bad, first_bad);
  });
}

void Run(const Gather& gather, Pieces& pieces) {
  const int width = gather.width;
  const void* x = gather.x;
  const Rows rows(width, gather.picks);
  pieces.Split(gather.picks.size(), rows.piece_size(), [&](int64_t begin, int64_t end) {
    if (rows.are_short()) {
      std::byte* out = At(gather.out, begin, width);
      return rows.ForEachMove(x, begin, end - begin, [=](auto moved, int64_t offset, int64_t i) {
        moved.Move(At(x, offset, width), At(out, i, width));
      });
    }
    rows.ForEachPart(begin, end, [&](int64_t offset, int64_t column, int64_t first, int64_t count) {
      ReadStrided(width, At(x, offset, width), rows.inner(), column, count,
                  At(gather.out, first, width));
    });
  });
}

// Two writes can meet only within a slab, the rows of one outer position, and never within a row.
// So a piece takes whole slabs if it can. Larger slabs advance together, in rounds that each take
// one piece of whole rows, or all the pieces of one row.
void Run(const Scatter& scatter, Pieces& pieces) {
  const Rows rows(scatter.width, scatter.picks);
  const int64_t piece_size = rows.piece_size();
  const int64_t slab = scatter.picks.count * rows.size();
  const auto piece = [&](int64_t begin, int64_t end) { ScatterPiece(scatter, rows, begin, end); };
  if (slab <= piece_size)
    return pieces.Split(scatter.picks.size(), piece_size / slab * slab, piece);

  const int64_t round = std::max(piece_size, rows.size());
  const int64_t cuts = CeilDiv(round, piece_size);
  for (int64_t done = 0; done < slab && pieces.ok(); done += round) {
    pieces.ForEach(scatter.picks.outer.size() * cuts, [&](int64_t i) {
      const int64_t start = i / cuts * slab + done;
      const int64_t begin = start + i % cuts * piece_size;
      piece(begin, std::min(begin + piece_size, start + std::min(round, slab - done)));
    });
  }
}

}  // namespace tensift::kernels::cpu
