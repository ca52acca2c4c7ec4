// Threads that move elements between any layouts. Each takes one Mover's run, from `position` on.
#pragma once

#include <cstdint>

#include "kernels/cuda/access.h"
#include "kernels/rank.h"

namespace tensift::kernels::cuda {

// A mask that may be broadcast.
struct MaskWalk {
  TENSIFT_HOST_DEVICE bool IsTrue(int64_t position) const {
    return BitAt(words, walk.OffsetOf(position));
  }
  TENSIFT_HOST_DEVICE int64_t TrueBefore(int64_t position) const {
    return BroadcastRank(words, counts, walk.axes, walk.rank, position);
  }

  const uint64_t* words;
  const int64_t* counts;
  Walk walk;
};

struct CompressRuns {
  TENSIFT_HOST_DEVICE void operator()(int64_t position) const {
    if (mask.IsTrue(position)) move(x, x_walk.OffsetOf(position), out, mask.TrueBefore(position));
  }

  Mover move;
  MaskWalk mask;
  const void* x;
  Walk x_walk;
  void* out;
};

struct ExpandRuns {
  TENSIFT_HOST_DEVICE void operator()(int64_t position) const {
    if (mask.IsTrue(position)) move(values, mask.TrueBefore(position), x, position);
  }

  Mover move;
  MaskWalk mask;
  const void* values;
  void* x;
};

struct BlendRuns {
  TENSIFT_HOST_DEVICE void operator()(int64_t position) const {
    if (mask.IsTrue(position)) move(values, values_walk.OffsetOf(position), x, position);
  }

  Mover move;
  MaskWalk mask;  // Without counts.
  const void* values;
  Walk values_walk;
  void* x;
};

struct CopyRuns {
  TENSIFT_HOST_DEVICE void operator()(int64_t position) const {
    move(from, from_walk.OffsetOf(position), to, to_walk.OffsetOf(position));
  }

  Mover move;
  const void* from;
  Walk from_walk;
  void* to;
  Walk to_walk;
};

struct PickWalk {
  struct Pick {
    int64_t index;  // Into `offsets`.
    int64_t offset;
  };

  explicit PickWalk(const Picks& picks)
      : outer(picks.outer),
        offsets(picks.offsets),
        count(picks.count),
        inner(picks.inner),
        inner_size(picks.inner.size()) {}

  TENSIFT_HOST_DEVICE Pick At(int64_t position) const {
    const int64_t row = position / inner_size;
    const int64_t index = row % count;
    return {index,
            outer.OffsetOf(row / count) + offsets[index] + inner.OffsetOf(position % inner_size)};
  }

  Walk outer;
  const int64_t* offsets;
  int64_t count;
  Walk inner;
  int64_t inner_size;
};

struct GatherRuns {
  TENSIFT_HOST_DEVICE void operator()(int64_t position) const {
    move(x, picks.At(position).offset, out, position);
  }

  Mover move;
  PickWalk picks;
  const void* x;
  void* out;
};

// The offsets have been through a stable sort, so of equal ones the last is the one that stays.
// It alone is written, and no two threads meet.
struct ScatterRuns {
  TENSIFT_HOST_DEVICE void operator()(int64_t position) const {
    const auto [index, offset] = picks.At(position);
    if (index + 1 < picks.count && picks.offsets[index + 1] == picks.offsets[index]) return;
    const int64_t unsorted = position + (origins[index] - index) * picks.inner_size;
    move(values, values_walk.OffsetOf(unsorted), x, offset);
  }

  Mover move;
  PickWalk picks;
  const int64_t* origins;  // Where each offset stood before the sort.
  const void* values;
  Walk values_walk;
  void* x;
};

}  // namespace tensift::kernels::cuda
