// exp, log and their relatives, from SLEEF. Each is within one unit in the last place.

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/program/definitions.h"
#include "kernels/cpu/simd/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/library.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

// X(our name, SLEEF's, its accuracy in tenths of a unit)
#define TENSIFT_SLEEF_FUNCTIONS(X) \
  X(kPower, pow, u10)              \
  X(kHypot, hypot, u05)            \
  X(kExp, exp, u10)                \
  X(kExp2, exp2, u10)              \
  X(kExpm1, expm1, u10)            \
  X(kLog, log, u10)                \
  X(kLog2, log2, u10)              \
  X(kLog10, log10, u10)            \
  X(kLog1p, log1p, u10)            \
  X(kCbrt, cbrt, u10)              \
  X(kSin, sin, u10)                \
  X(kCos, cos, u10)                \
  X(kTan, tan, u10)                \
  X(kArcsin, asin, u10)            \
  X(kArccos, acos, u10)            \
  X(kArctan, atan, u10)            \
  X(kSinh, sinh, u10)              \
  X(kCosh, cosh, u10)              \
  X(kTanh, tanh, u10)              \
  X(kArcsinh, asinh, u10)          \
  X(kArccosh, acosh, u10)          \
  X(kArctanh, atanh, u10)          \
  X(kArctan2, atan2, u10)

// SLEEF's names end in the number of lanes.
#undef TENSIFT_FLOATS
#undef TENSIFT_DOUBLES
#if HWY_MAX_BYTES == 64
#define TENSIFT_FLOATS(name, accuracy) "Sleef_" #name "f16_" #accuracy
#define TENSIFT_DOUBLES(name, accuracy) "Sleef_" #name "d8_" #accuracy
#elif HWY_MAX_BYTES == 32
#define TENSIFT_FLOATS(name, accuracy) "Sleef_" #name "f8_" #accuracy
#define TENSIFT_DOUBLES(name, accuracy) "Sleef_" #name "d4_" #accuracy
#else
#define TENSIFT_FLOATS(name, accuracy) "Sleef_" #name "f4_" #accuracy
#define TENSIFT_DOUBLES(name, accuracy) "Sleef_" #name "d2_" #accuracy
#endif

HWY_BEFORE_NAMESPACE();
namespace tensift::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// sleef.h declares only the vectors that the whole file is compiled for. A function of one operand
// leaves the register of the second alone.
using Floats = decltype(hn::Vec<hn::ScalableTag<float>>::raw);
using Doubles = decltype(hn::Vec<hn::ScalableTag<double>>::raw);

template <Function>
struct Sleef;

#define TENSIFT_DECLARE(function, name, accuracy)                             \
  Floats Sleef##name(Floats, Floats) asm(TENSIFT_FLOATS(name, accuracy));     \
  Doubles Sleef##name(Doubles, Doubles) asm(TENSIFT_DOUBLES(name, accuracy)); \
  template <>                                                                 \
  struct Sleef<Function::function> {                                          \
    static HWY_INLINE auto Of(auto a, auto b) { return Sleef##name(a, b); }   \
  };
TENSIFT_SLEEF_FUNCTIONS(TENSIFT_DECLARE)
#undef TENSIFT_DECLARE

namespace {

// From about this magnitude on, SLEEF overflows where the function does not.
template <class T>
constexpr T ReachOf(Function function) {
  using enum Function;
  constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  if (function == kSinh || function == kCosh) return T{kIsFloat ? 88 : 709};
  if (function == kArcsinh || function == kArccosh || function == kLog1p) return T{0x1p60};
  return std::numeric_limits<T>::infinity();
}

// The last elements go through the same vector function, so that a result does not depend on where
// its element lies.
template <Function kFunction, class T>
void LibraryRun(const void* left, const void* right, const void*, int64_t size, void* result) {
  using F = Definition<kFunction>;
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto* a = static_cast<const T*>(left);
  const auto* b = F::kRow.arity == 1 ? a : static_cast<const T*>(right);
  auto* out = static_cast<T*>(result);
  for (int64_t i = 0; i < size; i += kLanes) {
    alignas(64) T x[kLanes] = {};
    alignas(64) T y[kLanes] = {};
    const auto count = std::min(kLanes, size - i);
    const auto load = [&](const T* from, T* padded) HWY_ATTR {
      return hn::LoadU(d, count == kLanes ? from : std::copy_n(from, count, padded) - count);
    };
    const auto first = load(a + i, x);
    decltype(hn::Zero(d)) value;
    value.raw = Sleef<kFunction>::Of(first.raw, load(b + i, y).raw);
    hn::Store(value, d, y);
    if constexpr (constexpr T kReach = ReachOf<T>(kFunction);
                  kReach < std::numeric_limits<T>::infinity()) {
      for (int64_t j = 0; j < count; ++j) {
        if (std::abs(a[i + j]) > kReach) y[j] = F::Of(a[i + j]);
      }
    }
    count == kLanes ? hn::StoreU(hn::Load(d, y), d, out + i) : void(std::copy_n(y, count, out + i));
  }
}

Loop FindLibrary(Function wanted, DType dtype) {
#define TENSIFT_FIND(function, name, accuracy)                                   \
  if (wanted == Function::function) {                                            \
    if (dtype == DType::kFloat32) return LibraryRun<Function::function, float>;  \
    if (dtype == DType::kFloat64) return LibraryRun<Function::function, double>; \
  }
  TENSIFT_SLEEF_FUNCTIONS(TENSIFT_FIND)
#undef TENSIFT_FIND
  return nullptr;
}

}  // namespace
}  // namespace tensift::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensift::kernels::simd {

HWY_EXPORT(FindLibrary);

Loop LibraryLoop(Function function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindLibrary)(function, dtype);
}

}  // namespace tensift::kernels::simd
#endif
