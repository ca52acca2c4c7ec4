#include "kernels/cpu/cast.h"

#include <algorithm>

#include "core/tensor/cast.h"
#include "kernels/cpu/pieces.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

// Elements that are held in between.
constexpr int64_t kStepSize = 512;

template <class Wide>
void NarrowRun(const Wide* wide, int64_t size, DType to, void* out) {
  VisitDType(to, [=]<class To>(To) {
    std::transform(wide, wide + size, static_cast<To*>(out), [](Wide v) { return Narrow<To>(v); });
  });
}

// Takes any pair of dtypes, with one loop for each source and four for each result.
void CastByWidening(DType from, const void* x, int64_t size, DType to, void* out) {
  VisitDType(from, [=]<class From>(From) {
    decltype(Widen(From{})) wide[kStepSize];
    for (int64_t i = 0; i < size; ++i) wide[i] = Widen(static_cast<const From*>(x)[i]);
    NarrowRun(wide, size, to, out);
  });
}

}  // namespace

void CastIndirectly(DType from, const void* x, int64_t size, DType to, void* out) {
  const bool float_is_exact = Width(from) <= 2 && KindOf(to) != Kind::kComplex;
  ForEachTile(0, size, kStepSize, [&](int64_t first, int64_t count) {
    const std::byte* source = At(x, first, Width(from));
    std::byte* target = At(out, first, Width(to));
    if (!float_is_exact) return CastByWidening(from, source, count, to, target);
    float floats[kStepSize];
    simd::CastLoop(from, DType::kFloat32)(source, nullptr, nullptr, count, floats);
    simd::CastLoop(DType::kFloat32, to)(floats, nullptr, nullptr, count, target);
  });
}

}  // namespace tensift::kernels::cpu
