// Threads that move elements between any layouts.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/cuda/access.cuh"
#include "kernels/cuda/masks.cuh"

namespace tensift::kernels::cuda {

// A batch is as long as the registers allow. Wide elements take more of them, and so does each
// layout of several axes, which a WalkedMask always has.
inline constexpr size_t kShortBatch = 4;
template <class T, class Mask>
inline constexpr size_t kLongBatch =
    sizeof(T) <= 4 && std::is_same_v<Mask, BoxedMask> ? 8 : kShortBatch;

// ForEachTrue, for a `visit` that also takes the offsets of the positions in `walk`.
template <class T, class Mask>
TENSIFT_DEVICE void ForEachTrueIn(const Walk& walk, const Mask& mask, int64_t thread, auto visit) {
  if (walk.rank == 1 && walk.axes[0].stride == 1 && walk.offset == 0) {
    ForEachTrue<kLongBatch<T, Mask>>(mask, thread,
                                     [&](const auto& trues) { visit(trues, trues.positions); });
  } else {
    ForEachTrue<kShortBatch>(
        mask, thread, [&](const auto& trues) { visit(trues, OffsetsOf(walk, trues.positions)); });
  }
}

template <class Wide>
TENSIFT_DEVICE Wide Repeated(Filler constant) {
  return VisitWidth(constant.width, [&]<class T>(T) {
    Vector<T, kVectorBytes / sizeof(T)> copies;
#pragma unroll
    for (T& copy : copies.elements) copy = *static_cast<const T*>(constant.element);
    return std::bit_cast<Vector<Wide, kVectorBytes / sizeof(Wide)>>(copies).elements[0];
  });
}

template <class T, class Mask>
TENSIFT_DEVICE void RunThread(const CompressUnder<Mask>& body, int64_t thread) {
  ForEachTrueIn<T>(body.x_walk, body.mask, thread, [&](const auto& trues, const auto& offsets) {
    MoveBatch<T>(trues.wanted, body.x, offsets, body.out, trues.ranks);
  });
}

template <class T, class Mask>
TENSIFT_DEVICE void RunThread(const ExpandUnder<Mask>& body, int64_t thread) {
  ForEachTrue<kLongBatch<T, Mask>>(body.mask, thread, [&](const auto& trues) {
    MoveBatch<T>(trues.wanted, body.values, trues.ranks, body.x, trues.positions);
  });
}

template <class T, class Mask>
TENSIFT_DEVICE void RunThread(const BlendUnder<Mask>& body, int64_t thread) {
  ForEachTrueIn<T>(body.values_walk, body.mask, thread,
                   [&](const auto& trues, const auto& offsets) {
                     MoveBatch<T>(trues.wanted, body.values, offsets, body.x, trues.positions);
                   });
}

template <class T, class Mask>
TENSIFT_DEVICE void RunThread(const FillUnder<Mask>& body, int64_t thread) {
  const T value = Repeated<T>(body.value);
  ForEachTrue<kLongBatch<T, Mask>>(body.mask, thread, [&](const auto& trues) {
    FillBatch(trues.wanted, value, body.x, trues.positions);
  });
}

// The mask is plain, so a box is a range of positions.
TENSIFT_DEVICE void RunThread(const ListPositions& body, uint64_t thread) {
  constexpr size_t kBatch = kShortBatch;
  const unsigned lane = thread % kLanes;
  int64_t box = thread / kLanes;
  const Range bits(body.mask.bits, box);
  const TrueBits listed(body.mask, bits, lane);
  int64_t* const out = body.out + listed.before();

  for (unsigned start = lane; start < listed.count(); start += kBatch * kLanes) {
    Nearby<kBatch> positions{bits.first};
#pragma unroll
    for (unsigned i = 0; i < kBatch; ++i) positions.beyond[i] = listed[start + i * kLanes];
    const auto offsets = OffsetsOf(body.walk, positions);
#pragma unroll
    for (unsigned i = 0; i < kBatch; ++i) {
      if (start + i * kLanes < listed.count()) (out + start)[i * kLanes] = offsets[i];
    }
  }
}

// A thread's share of `size` positions. A warp's lie side by side.
template <size_t kSize>
struct Share {
  TENSIFT_DEVICE Share(uint64_t thread, int64_t size) {
    positions.base = thread / kLanes * kLanes * kSize + thread % kLanes;
#pragma unroll
    for (size_t i = 0; i < kSize; ++i) {
      positions.beyond[i] = i * kLanes;
      wanted[i] = positions[i] < size;
    }
  }

  Wanted<kSize> wanted;
  Nearby<kSize> positions;
};

template <class T>
TENSIFT_DEVICE void RunThread(const CopyElements& body, int64_t thread) {
  const auto [wanted, positions] = Share<kCopiedPerThread>(thread, body.size);
  MoveBatch<T>(wanted, body.from, OffsetsOf(body.from_walk, positions), body.to,
               OffsetsOf(body.to_walk, positions));
}

template <class T>
TENSIFT_DEVICE void RunThread(const FillElements& body, int64_t thread) {
  const auto [wanted, positions] = Share<kCopiedPerThread>(thread, body.size);
  FillBatch(wanted, Repeated<T>(body.value), body.to, OffsetsOf(body.to_walk, positions));
}

// Uses the widest accesses that both addresses allow. Only the thread can tell which those are: an
// index array may hold any offset.
TENSIFT_DEVICE void MoveRun(Run run, const void* from, int64_t from_offset, void* to,
                            int64_t to_offset) {
  const void* source = static_cast<const std::byte*>(from) + from_offset * run.element_bytes;
  void* target = static_cast<std::byte*>(to) + to_offset * run.element_bytes;
  const unsigned bytes = run.element_bytes * run.length;
  const auto all = static_cast<unsigned>(reinterpret_cast<uintptr_t>(source) |
                                         reinterpret_cast<uintptr_t>(target) | bytes);
  VisitWidth(static_cast<int>(all & (0 - all)), [&]<class T>(T) {
#pragma unroll 1
    for (unsigned i = 0; i < bytes / sizeof(T); ++i) {
      static_cast<T*>(target)[i] = static_cast<const T*>(source)[i];
    }
  });
}

struct Pick {
  int64_t index;  // Into the picks' offsets.
  int64_t offset;
};

TENSIFT_DEVICE Pick PickAt(const PickWalk& picks, int64_t position) {
  Pick pick{0, picks.walk.offset};
#pragma unroll 1
  for (int axis = picks.walk.rank - 1; axis >= 0; --axis) {
    const int64_t coordinate = axis == 0 ? position : DivideOff(position, picks.walk.axes[axis]);
    pick.offset += coordinate * picks.walk.axes[axis].stride;
    if (axis == picks.counting_axis) pick.index = coordinate;
  }
  pick.offset += picks.offsets[pick.index];
  return pick;
}

TENSIFT_DEVICE void RunThread(const GatherRuns& body, int64_t thread) {
  const int64_t position = thread * body.run.length;
  MoveRun(body.run, body.x, PickAt(body.picks, position).offset, body.out, position);
}

// Of equal offsets only the last is written, so no two threads meet.
TENSIFT_DEVICE void RunThread(const ScatterRuns& body, int64_t thread) {
  int64_t position = thread * body.run.length;
  const auto [index, offset] = PickAt(body.picks, position);
  if (body.origins != nullptr) {
    const int64_t* offsets = body.picks.offsets;
    const int64_t count = body.picks.walk.axes[body.picks.counting_axis].size;
    if (index + 1 < count && offsets[index + 1] == offsets[index]) return;
    position += (body.origins[index] - index) * body.inner_size;
  }
  MoveRun(body.run, body.values, OffsetOf(body.values_walk, position), body.x, offset);
}

}  // namespace tensift::kernels::cuda
