// The inner loop of a reduction of floats, which keeps its partial results in registers.

#include <algorithm>

#include "kernels/cpu/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/fold.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensift::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <Function kFunction, class Vector>
HWY_INLINE Vector Combined(Vector total, Vector term) {
  if constexpr (kFunction == Function::kAdd) return hn::Add(total, term);
  const auto stays = kFunction == Function::kMinimum ? hn::Lt(total, term) : hn::Lt(term, total);
  return hn::IfThenElse(hn::Or(stays, hn::IsNaN(total)), total, term);
}

// Takes the columns from `column` on, kVectors vectors of kLanes at a time, and then fewer.
template <Function kFunction, class Term, class Total, int kVectors = 4,
          int kLanes = HWY_MAX_BYTES / sizeof(Total)>
HWY_INLINE void FoldFrom(int64_t column, const Term* terms, int64_t rows, int64_t columns,
                         Total* totals) {
  const hn::CappedTag<Total, kLanes> d;
  const auto load = [&](const Term* at) HWY_ATTR {
    if constexpr (sizeof(Term) == sizeof(Total)) {
      return hn::LoadU(d, at);
    } else {
      return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Term, decltype(d)>(), at));
    }
  };
  for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
    hn::Vec<decltype(d)> held[kVectors];
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) held[i] = hn::LoadU(d, totals + column + i * kLanes);
    for (int64_t at = column; at < rows * columns; at += columns) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i)
        held[i] = Combined<kFunction>(held[i], load(terms + at + i * kLanes));
    }
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) hn::StoreU(held[i], d, totals + column + i * kLanes);
  }
  if constexpr (kVectors * kLanes > 1) {
    if (column == columns) return;
    FoldFrom<kFunction, Term, Total, std::max(kVectors / 2, 1),
             (kVectors > 1 ? kLanes : kLanes / 2)>(column, terms, rows, columns, totals);
  }
}

template <Function kFunction, class Term, class Total>
void FoldRun(const void* terms, int64_t rows, int64_t columns, void* totals) {
  FoldFrom<kFunction>(0, static_cast<const Term*>(terms), rows, columns,
                      static_cast<Total*>(totals));
}

template <class Term>
Fold FindFoldOf(Function function) {
  using enum Function;
  if (function == kAdd) return FoldRun<kAdd, Term, double>;
  if (function == kMinimum) return FoldRun<kMinimum, Term, Term>;
  return function == kMaximum ? FoldRun<kMaximum, Term, Term> : nullptr;
}

Fold FindFold(Function function, DType dtype) {
  if (dtype == DType::kFloat32) return FindFoldOf<float>(function);
  return dtype == DType::kFloat64 ? FindFoldOf<double>(function) : nullptr;
}

}  // namespace
}  // namespace tensift::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensift::kernels::simd {

HWY_EXPORT(FindFold);

Fold FoldLoop(Function function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindFold)(function, dtype);
}

}  // namespace tensift::kernels::simd
#endif
