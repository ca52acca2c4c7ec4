// Vector loops that take one column out of short rows.

#include <array>

#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/columns.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensift::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// LoadColumn for rows that each fill a block of 16 bytes. It shuffles within blocks, and across
// them only once, which is the slow kind on AVX2.
template <bool kLast, class D>
HWY_INLINE hn::Vec<D> LoadColumnOfBlocks(D d, const uint32_t* rows) {
  constexpr uint32_t kLanes = hn::MaxLanes(d);
  constexpr uint32_t kBlocks = kLanes / 4;
  const auto zip = [](auto tag, auto a, auto b) HWY_ATTR {
    return kLast ? hn::InterleaveUpper(tag, a, b) : hn::InterleaveLower(tag, a, b);
  };
  const hn::Repartition<uint64_t, D> pairs;
  const auto low = zip(d, hn::LoadU(d, rows), hn::LoadU(d, rows + kLanes));
  const auto high = zip(d, hn::LoadU(d, rows + 2 * kLanes), hn::LoadU(d, rows + 3 * kLanes));
  // Lane j of block b now has row j * kBlocks + b.
  const auto mixed = hn::BitCast(d, zip(pairs, hn::BitCast(pairs, low), hn::BitCast(pairs, high)));
  static constexpr auto kOrder = [] {
    std::array<uint32_t, kLanes> lanes{};
    for (uint32_t row = 0; row < kLanes; ++row) lanes[row] = row % kBlocks * 4 + row / kBlocks;
    return lanes;
  }();
  return hn::TableLookupLanes(mixed, hn::SetTableIndices(d, kOrder.data()));
}

// The first or the last column of as many rows as a vector has lanes.
template <int kStride, bool kLast, class D>
HWY_INLINE hn::Vec<D> LoadColumn(D d, const hn::TFromD<D>* rows) {
  if constexpr (kStride == 1) {
    return hn::LoadU(d, rows);
  } else if constexpr (kStride == 4 && sizeof *rows == 4) {
    return LoadColumnOfBlocks<kLast>(d, rows);
  } else if constexpr (kStride == 3) {
    hn::Vec<D> first, second, third;
    hn::LoadInterleaved3(d, rows, first, second, third);
    return kLast ? third : first;
  } else {
    const auto low = LoadColumn<kStride / 2, kLast>(d, rows);
    const auto high = LoadColumn<kStride / 2, kLast>(d, rows + kStride / 2 * hn::MaxLanes(d));
    return kLast ? hn::ConcatOdd(d, high, low) : hn::ConcatEven(d, high, low);
  }
}

template <class Lane, int kStride>
void ColumnRun(const void* from, const void*, const void*, int64_t size, void* to) {
  const auto* x = static_cast<const Lane*>(from);
  auto* out = static_cast<Lane*>(to);
  const hn::ScalableTag<Lane> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  if (size <= kLanes) {
    for (int64_t i = 0; i < size; ++i) out[i] = x[i * kStride];
    return;
  }
  // The last vector comes from rows that end with the column, so nothing past it is loaded.
  const int64_t last = size - kLanes;
  const auto tail = LoadColumn<kStride, true>(d, x + (last - 1) * kStride + 1);
#pragma GCC unroll 2
  for (int64_t i = 0; i < last; i += kLanes) {
    hn::StoreU(LoadColumn<kStride, false>(d, x + i * kStride), d, out + i);
  }
  hn::StoreU(tail, d, out + last);
}

Loop FindColumn(int bytes, int64_t stride) {
  return cpu::VisitWidth(bytes, [=]<class Width>(Width) -> Loop {
    if constexpr (Width::kFixed >= 1 && Width::kFixed <= 8) {
      using Lane = hwy::UnsignedFromSize<Width::kFixed>;
      if (stride == 2) return ColumnRun<Lane, 2>;
      if (stride == 3) return ColumnRun<Lane, 3>;
      if (stride == 4) return ColumnRun<Lane, 4>;
    }
    return nullptr;
  });
}

}  // namespace
}  // namespace tensift::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensift::kernels::simd {

HWY_EXPORT(FindColumn);

Loop ColumnLoop(int width, int64_t stride) {
  return HWY_DYNAMIC_DISPATCH(FindColumn)(width, stride);
}

}  // namespace tensift::kernels::simd
#endif
