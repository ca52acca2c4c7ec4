// Vector loops between elements and bits.

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#include "core/tensor/cast.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"
#include "kernels/primitives.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/bits.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensift::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

int64_t Target() { return HWY_TARGET; }

// Bit i of `words` = test(i), from the word of `first` on.
template <class Test>
void TestElements(int64_t first, int64_t size, uint64_t* words, Test test) {
  for (; first < size; first += kWordBits) {
    uint64_t word = 0;
    for (int64_t i = std::min(size, first + kWordBits); i-- > first;) word = word << 1 | test(i);
    words[first / kWordBits] = word;
  }
}

// The same for every whole word, where test(i) is the mask of a vector. Returns the bits done.
template <class D, class Test>
HWY_INLINE int64_t TestVectors(D d, int64_t size, uint64_t* words, Test test) {
  constexpr int kLanes = hn::MaxLanes(D());
  int64_t first = 0;
  for (; first + kWordBits <= size; first += kWordBits) {
    uint64_t word = 0;
#pragma GCC unroll 8
    for (int i = 0; i < kWordBits; i += kLanes) word |= hn::BitsFromMask(d, test(first + i)) << i;
    *words++ = word;
  }
  return first;
}

// An element is zero if it has none of kValueBits, which leave out the signs of floats.
template <class Lane, Lane kValueBits>
void PackLanes(const void* data, const void*, const void*, int64_t size, void* out) {
  const auto* x = static_cast<const Lane*>(data);
  auto* words = static_cast<uint64_t*>(out);
  const hn::ScalableTag<Lane> d;
  const int64_t done = TestVectors(d, size, words, [=](int64_t i) HWY_ATTR {
    // The hardware stops at each page.
    __builtin_prefetch(reinterpret_cast<const char*>(x + i) + 2048);
    return hn::Ne(hn::And(hn::LoadU(d, x + i), hn::Set(d, kValueBits)), hn::Zero(d));
  });
  TestElements(done, size, words, [=](int64_t i) { return (x[i] & kValueBits) != 0; });
}

void PackComplex128(const void* data, const void*, const void*, int64_t size, void* out) {
  const auto* x = static_cast<const Complex<double>*>(data);
  TestElements(0, size, static_cast<uint64_t*>(out),
               [=](int64_t i) { return Convert<Bool>(x[i]).byte; });
}

Loop FindPack(DType dtype) {
  return VisitDType(dtype, []<class T>(T) -> Loop {
    if constexpr (std::is_same_v<T, Complex<double>>) {
      return PackComplex128;
    } else if constexpr (kIsComplex<T>) {
      return PackLanes<uint64_t, 0x7FFFFFFF7FFFFFFF>;
    } else {
      using Lane = hwy::UnsignedFromSize<sizeof(T)>;
      constexpr int kSignBits = kIsShortFloat<T> || std::is_floating_point_v<T> ? 1 : 0;
      return PackLanes<Lane, (hwy::LimitsMax<Lane>() >> kSignBits)>;
    }
  });
}

void UnpackRun(const void* words, const void*, const void*, int64_t size, void* out) {
  auto* bytes = static_cast<uint8_t*>(out);
  const hn::ScalableTag<uint8_t> d;
  constexpr int kLanes = hn::MaxLanes(d);
  const auto* bits = static_cast<const uint8_t*>(words);
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    hn::StoreU(hn::IfThenElseZero(hn::LoadMaskBits(d, bits + i / 8), hn::Set(d, 1)), d, bytes + i);
  }
  for (; i < size; ++i) bytes[i] = bits[i / 8] >> i % 8 & 1;
}

Loop FindUnpack() { return UnpackRun; }

void CountRun(const uint64_t* words, int64_t size, int64_t* counts) {
  int64_t total = 0;
  int64_t left = CeilDiv(size, kWordBits);
  for (; left >= kBlockWords; left -= kBlockWords) {
    __builtin_prefetch(words + 1024);  // 8 KiB ahead: on Zen 3, a quarter faster than with none.
    *counts++ = total;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kBlockWords; ++i) total += std::popcount(*words++);
  }
  if (left > 0) *counts++ = total;
  for (; left > 0; --left) total += std::popcount(*words++);
  *counts = total;
}

// Highway's Ne is false for a NaN, where NumPy's is true.
template <Relation kRelation, class V>
HWY_INLINE auto Relate(V a, V b) {
  if constexpr (kRelation == Relation::kLess) return hn::Lt(a, b);
  if constexpr (kRelation == Relation::kLessEqual) return hn::Le(a, b);
  if constexpr (kRelation == Relation::kEqual) return hn::Eq(a, b);
  if constexpr (kRelation == Relation::kNotEqual) return hn::Not(hn::Eq(a, b));
}

template <Relation kRelation, class T>
void CompareRun(const void* left, const void* right, const void*, int64_t size, void* out) {
  const auto* a = static_cast<const T*>(left);
  const auto* b = static_cast<const T*>(right);
  auto* words = static_cast<uint64_t*>(out);
  int64_t done = 0;
  if constexpr (!kIsComplex<T>) {
    const hn::ScalableTag<T> d;
    done = TestVectors(d, size, words, [=](int64_t i) HWY_ATTR {
      return Relate<kRelation>(hn::LoadU(d, a + i), hn::LoadU(d, b + i));
    });
  }
  TestElements(done, size, words, [=](int64_t i) { return Holds(kRelation, a[i], b[i]); });
}

Loop FindCompare(Relation relation, DType dtype) {
  return VisitDType(dtype, [=]<class T>(T) -> Loop {
    if constexpr (std::is_arithmetic_v<T> || kIsComplex<T>) {
      switch (relation) {  // clang-format off
        case Relation::kEqual: return CompareRun<Relation::kEqual, T>;
        case Relation::kNotEqual: return CompareRun<Relation::kNotEqual, T>;
        case Relation::kLess: return CompareRun<Relation::kLess, T>;
        case Relation::kLessEqual: return CompareRun<Relation::kLessEqual, T>;
      }  // clang-format on
    }
    return nullptr;
  });
}

template <Relation kLower, Relation kUpper, class T>
void BetweenRun(const void* lows, const void* elements, const void* highs, int64_t size,
                void* out) {
  const auto* low = static_cast<const T*>(lows);
  const auto* x = static_cast<const T*>(elements);
  const auto* high = static_cast<const T*>(highs);
  auto* words = static_cast<uint64_t*>(out);
  const hn::ScalableTag<T> d;
  const auto lowest = hn::Set(d, *low);
  const auto highest = hn::Set(d, *high);
  const int64_t done = TestVectors(d, size, words, [=](int64_t i) HWY_ATTR {
    const auto v = hn::LoadU(d, x + i);
    return hn::And(Relate<kLower>(lowest, v), Relate<kUpper>(v, highest));
  });
  TestElements(done, size, words,
               [=](int64_t i) { return Holds(kLower, *low, x[i]) && Holds(kUpper, x[i], *high); });
}

Loop FindBetween(Relation lower, Relation upper, DType dtype) {
  return VisitDType(dtype, [=]<class T>(T) -> Loop {
    using enum Relation;
    if constexpr (std::is_arithmetic_v<T>) {
      if (lower == kLess && upper == kLess) return BetweenRun<kLess, kLess, T>;
      if (lower == kLess && upper == kLessEqual) return BetweenRun<kLess, kLessEqual, T>;
      if (lower == kLessEqual && upper == kLess) return BetweenRun<kLessEqual, kLess, T>;
      if (lower == kLessEqual && upper == kLessEqual) return BetweenRun<kLessEqual, kLessEqual, T>;
    }
    return nullptr;
  });
}

template <Gate kGate>
void CombineRun(const void* left, const void* right, const void*, int64_t size, void* out) {
  const auto* a = static_cast<const uint64_t*>(left);
  const auto* b = static_cast<const uint64_t*>(right);
  const int64_t words = CeilDiv(size, kWordBits);
#pragma omp simd
  for (int64_t i = 0; i < words; ++i) static_cast<uint64_t*>(out)[i] = Combine(kGate, a[i], b[i]);
}

Loop FindCombine(Gate gate) {
  switch (gate) {  // clang-format off
    case Gate::kAnd: return CombineRun<Gate::kAnd>;
    case Gate::kOr: return CombineRun<Gate::kOr>;
    case Gate::kXor: break;
  }  // clang-format on
  return CombineRun<Gate::kXor>;
}

template <int kWidth>
void ChooseRun(const void* mask, const void* a, const void* b, int64_t size, void* out) {
  const auto* words = static_cast<const uint64_t*>(mask);
  int64_t i = 0;
  if constexpr (kWidth <= 8) {
    using Lane = hwy::UnsignedFromSize<kWidth>;
    const hn::ScalableTag<Lane> d;
    for (constexpr int kLanes = hn::MaxLanes(d); i + kLanes <= size; i += kLanes) {
      const uint64_t bits = words[i / kWordBits] >> i % kWordBits;
      const auto chosen =
          hn::IfThenElse(hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits)),
                         hn::LoadU(d, static_cast<const Lane*>(a) + i),
                         hn::LoadU(d, static_cast<const Lane*>(b) + i));
      hn::StoreU(chosen, d, static_cast<Lane*>(out) + i);
    }
  }
  for (; i < size; ++i) {
    const bool first = words[i / kWordBits] >> i % kWordBits & 1;
    std::memmove(cpu::At(out, i, kWidth), cpu::At(first ? a : b, i, kWidth), kWidth);
  }
}

Loop FindChoose(int bytes) {
  return cpu::VisitWidth(bytes, []<class Width>(Width) -> Loop {
    if constexpr (Width::kFixed != 0) return ChooseRun<Width::kFixed>;
    return nullptr;
  });
}

}  // namespace
}  // namespace tensift::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensift::kernels::simd {

HWY_EXPORT(Target);
HWY_EXPORT(FindPack);
HWY_EXPORT(FindUnpack);
HWY_EXPORT(FindCompare);
HWY_EXPORT(FindBetween);
HWY_EXPORT(FindCombine);
HWY_EXPORT(FindChoose);
HWY_EXPORT(CountRun);

const char* TargetName() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(Target)()); }

Loop PackLoop(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindPack)(dtype); }

Loop UnpackLoop() { return HWY_DYNAMIC_DISPATCH(FindUnpack)(); }

Loop CompareLoop(Relation relation, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindCompare)(relation, dtype);
}

Loop BetweenLoop(Relation lower, Relation upper, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindBetween)(lower, upper, dtype);
}

Loop CombineLoop(Gate gate) { return HWY_DYNAMIC_DISPATCH(FindCombine)(gate); }

Loop ChooseLoop(int width) { return HWY_DYNAMIC_DISPATCH(FindChoose)(width); }

void CountBlocks(const uint64_t* words, int64_t size, int64_t* counts) {
  HWY_DYNAMIC_DISPATCH(CountRun)(words, size, counts);
}

}  // namespace tensift::kernels::simd
#endif
