#include "kernels/cpu/scalar_loops.h"

#include <algorithm>
#include <type_traits>

#include "core/program/definitions.h"
#include "kernels/cpu/pieces.h"

namespace tensift::kernels::cpu {
namespace {

constexpr int64_t kSearchedTogether = 256;

template <class F, class T>
void CalculateEach(const void* left, const void* right, const void*, int64_t size, void* out) {
  const auto* a = static_cast<const T*>(left);
  const auto* b = F::kRow.arity == 1 ? a : static_cast<const T*>(right);
  for (int64_t i = 0; i < size; ++i) static_cast<T*>(out)[i] = Calculate<F>(a[i], b[i]);
}

template <class F>
simd::Loop ScalarLoopOf(DType dtype) {
  return VisitDType(dtype, []<class T>(T) -> simd::Loop {
    if constexpr (WorksIn<F, T> && !IsBriefIn<F, T>) return CalculateEach<F, T>;
    return nullptr;
  });
}

// All the searches take each halving together, so that none waits for memory or for a branch.
template <class T, bool kCountsEquals>
void SearchEach(const T* sorted, int64_t length, const T* x, int64_t size, int64_t* out) {
  int64_t found[kSearchedTogether] = {};  // Not in `out`, which a caller may share and change.
  for (; length > 0; length /= 2) {
    const int64_t middle = (length - 1) / 2;
    const int64_t step = length - length / 2;
    for (int64_t i = 0; i < size; ++i) {
      found[i] += step * ComesBefore(sorted[found[i] + middle], x[i], kCountsEquals);
    }
  }
  std::copy_n(found, size, out);
}

}  // namespace

simd::Loop LoopOf(Function function, DType dtype) {
  if (const simd::Loop loop = simd::CalculateLoop(function, dtype)) return loop;
  if (const simd::Loop loop = simd::LibraryLoop(function, dtype)) return loop;
  return VisitFunction(function, [=]<class F>(F) { return ScalarLoopOf<F>(dtype); });
}

void SearchAll(const Search& search, DType dtype, const void* x, int64_t size, int64_t* out) {
  VisitDType(dtype, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      const auto each = search.counts_equals ? SearchEach<T, true> : SearchEach<T, false>;
      ForEachTile(0, size, kSearchedTogether, [&](int64_t first, int64_t count) {
        each(static_cast<const T*>(search.sorted), search.size, static_cast<const T*>(x) + first,
             count, out + first);
      });
    }
  });
}

}  // namespace tensift::kernels::cpu
