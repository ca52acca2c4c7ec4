// Casts and arithmetic. Most are the scalar definitions in a loop that the compiler vectorises for
// each target, so they cannot drift from what a GPU computes.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <type_traits>

#include "core/program/definitions.h"
#include "core/tensor/cast.h"
#include "kernels/cpu/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/math.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensift::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Integer results wrap, so that those of one width share a loop.
template <class T>
using Wrapped =
    std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class From, class To>
HWY_NOINLINE void CastAll(const From* x, int64_t size, To* out) {
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    if constexpr (std::is_same_v<To, Bool>) {
      out[i].byte = x[i] != 0;
    } else if constexpr (std::is_same_v<From, Bool>) {
      out[i] = x[i].byte != 0;
    } else {
      out[i] = static_cast<To>(x[i]);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
    }
  }
}

// The instruction agrees with Convert on what fits an int32_t, which is nearly all real data.
template <std::floating_point From, std::integral To>
HWY_NOINLINE void CastAll(const From* x, int64_t size, To* out) {
  constexpr int64_t kChecked = 256;
  for (; size > 0; size -= kChecked, x += kChecked, out += kChecked) {
    const int64_t count = std::min(size, kChecked);
    hwy::MakeSigned<From> misfits = 0;
#pragma omp simd reduction(+ : misfits)
    for (int64_t i = 0; i < count; ++i) misfits += std::abs(x[i]) < From{0x1p31} ? 0 : 1;
    if (misfits == 0) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(static_cast<int32_t>(x[i]));
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = Convert<To>(x[i]);
    }
  }
}

HWY_NOINLINE void CastAll(const BFloat16* x, int64_t size, float* out) {
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) out[i] = std::bit_cast<float>(uint32_t{x[i].bits} << 16);
}

HWY_NOINLINE void CastAll(const float* x, int64_t size, BFloat16* out) {
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    const auto bits = std::bit_cast<uint32_t>(x[i]);
    const bool nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    out[i].bits = (nan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
}

template <int kFraction, bool kHasInfinity>
HWY_NOINLINE void CastAll(const ShortFloat<uint8_t, kFraction, kHasInfinity>* x, int64_t size,
                          float* out) {
  static constexpr auto kValues = [] {
    std::array<float, 256> values{};
    for (int bits = 0; bits < 256; ++bits) {
      values[bits] = std::remove_cvref_t<decltype(*x)>{static_cast<uint8_t>(bits)}.ToFloat();
    }
    return values;
  }();
  for (int64_t i = 0; i < size; ++i) out[i] = kValues[x[i].bits];
}

template <int kFraction, bool kHasInfinity>
HWY_NOINLINE void CastAll(const float* x, int64_t size,
                          ShortFloat<uint8_t, kFraction, kHasInfinity>* out) {
  for (int64_t i = 0; i < size; ++i) out[i] = out->From(x[i]);
}

// Highway's float16 conversions are exact only where they are instructions.
constexpr bool kHasFloat16 = HWY_TARGET <= HWY_AVX2;

HWY_NOINLINE void CastAll(const Float16* x, int64_t size, float* out) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> half;
  constexpr int kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; kHasFloat16 && i + kLanes <= size; i += kLanes) {
    const auto v = hn::LoadU(half, reinterpret_cast<const hwy::float16_t*>(x + i));
    hn::StoreU(hn::PromoteTo(d, v), d, out + i);
  }
  for (; i < size; ++i) out[i] = x[i].ToFloat();
}

HWY_NOINLINE void CastAll(const float* x, int64_t size, Float16* out) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> half;
  constexpr int kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; kHasFloat16 && i + kLanes <= size; i += kLanes) {
    const auto v = hn::DemoteTo(half, hn::LoadU(d, x + i));
    hn::StoreU(v, half, reinterpret_cast<hwy::float16_t*>(out + i));
  }
  for (; i < size; ++i) out[i] = Float16::From(x[i]);
}

template <class From, class To>
constexpr bool HasCast() {
  if (kIsComplex<From> || kIsComplex<To> || std::is_same_v<From, To>) return false;
  if (kIsShortFloat<From> || kIsShortFloat<To>)
    return std::is_same_v<From, float> || std::is_same_v<To, float>;
  return true;
}

template <class From, class To>
void CastRun(const void* x, const void*, const void*, int64_t size, void* out) {
  CastAll(static_cast<const From*>(x), size, static_cast<To*>(out));
}

template <class From>
Loop FindCastFrom(DType to) {
  return VisitDType(to, []<class To>(To) -> Loop {
    if constexpr (HasCast<From, To>()) return CastRun<From, Wrapped<To>>;
    return nullptr;
  });
}

Loop FindCast(DType from, DType to) {
  return VisitDType(from, [=]<class From>(From) { return FindCastFrom<From>(to); });
}

// out[i] = of(i). The inner loop becomes four vectors with no branch between them.
template <class T, class Of>
HWY_INLINE void Tabulate(int64_t size, T* out, Of of) {
  constexpr int64_t kGroup = 4 * HWY_MAX_BYTES / sizeof(T);
  int64_t done = 0;
  for (; done + kGroup <= size; done += kGroup) {
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
#pragma GCC unroll 4
    for (int64_t i = 0; i < kGroup; ++i) out[done + i] = of(done + i);
  }
  for (; done < size; ++done) out[done] = of(done);
}

template <class F, class T>
void CalculateRun(const void* left, const void* right, const void*, int64_t size, void* out) {
  const auto* a = static_cast<const T*>(left);
  const auto* b = F::kRow.arity == 1 ? a : static_cast<const T*>(right);
  Tabulate(size, static_cast<T*>(out),
           [=](int64_t i) HWY_ATTR { return Calculate<F>(a[i], b[i]); });
}

template <class T, bool kAdds>
void SquaredGapRun(const void* a, const void* b, const void* sum, int64_t size, void* out) {
  Tabulate(size, static_cast<T*>(out), [=](int64_t i) HWY_ATTR {
    const T gap = static_cast<const T*>(a)[i] - static_cast<const T*>(b)[i];
    return kAdds ? static_cast<const T*>(sum)[i] + gap * gap : gap * gap;
  });
}

template <int kTerms>
void WidenAndAddRun(const void* sums, const void* x, const void* y, int64_t size, void* out) {
  Tabulate(size, static_cast<double*>(out), [=](int64_t i) HWY_ATTR {
    const double sum = static_cast<const double*>(sums)[i] + static_cast<const float*>(x)[i];
    return kTerms == 1 ? sum : sum + static_cast<const float*>(y)[i];
  });
}

Loop FindWidenAndAdd(int terms) { return terms == 1 ? WidenAndAddRun<1> : WidenAndAddRun<2>; }

Loop FindSquaredGap(DType dtype, bool adds) {
  return VisitDType(dtype, [=]<class T>(T) -> Loop {
    if constexpr (std::floating_point<T>)
      return adds ? SquaredGapRun<T, true> : SquaredGapRun<T, false>;
    return nullptr;
  });
}

template <class F>
Loop FindCalculateOf(DType dtype) {
  return VisitDType(dtype, []<class T>(T) -> Loop {
    if constexpr (IsBriefIn<F, T>) return CalculateRun<F, T>;
    return nullptr;
  });
}

Loop FindCalculate(Function function, DType dtype) {
  return VisitFunction(function, [=]<class F>(F) { return FindCalculateOf<F>(dtype); });
}

}  // namespace
}  // namespace tensift::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensift::kernels::simd {

HWY_EXPORT(FindCast);
HWY_EXPORT(FindCalculate);
HWY_EXPORT(FindSquaredGap);
HWY_EXPORT(FindWidenAndAdd);

Loop WidenAndAddLoop(int terms) { return HWY_DYNAMIC_DISPATCH(FindWidenAndAdd)(terms); }

Loop CastLoop(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(FindCast)(from, to); }

Loop SquaredGapLoop(DType dtype, bool adds) {
  return HWY_DYNAMIC_DISPATCH(FindSquaredGap)(dtype, adds);
}

Loop CalculateLoop(Function function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindCalculate)(function, dtype);
}

}  // namespace tensift::kernels::simd
#endif
