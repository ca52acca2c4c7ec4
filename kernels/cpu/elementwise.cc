// Casts, and the primitives that cast their operands tile by tile on the way to a vector loop.

#include <algorithm>

#include "kernels/cpu/run.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/strided.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

// Elements that a cast in two steps holds in between.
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

void CastRun(DType from, const void* x, int64_t size, DType to, void* out) {
  if (simd::Cast(from, x, size, to, out)) return;
  const bool float_is_exact = Width(from) <= 2 && KindOf(to) != Kind::kComplex;
  ForEachTile(0, size, kStepSize, [&](int64_t first, int64_t count) {
    const std::byte* source = At(x, first, Width(from));
    std::byte* target = At(out, first, Width(to));
    if (!float_is_exact) return CastByWidening(from, source, count, to, target);
    float floats[kStepSize];
    simd::Cast(from, source, count, DType::kFloat32, floats);
    simd::Cast(DType::kFloat32, floats, count, to, target);
  });
}

// A Reader whose tiles come cast to `dtype`.
class CastReader {
 public:
  CastReader(const TypedSource& source, DType dtype)
      : reader_(Width(source.dtype), source.data, source.layout), from_(source.dtype), to_(dtype) {}

  const std::byte* Read(int64_t first, int64_t count) {
    if (from_ == to_) return reader_.Read(first, count);
    if (!reader_.constant() || count > held_) {
      CastRun(from_, reader_.Read(first, count), count, to_, tile_);
      held_ = count;
    }
    return tile_;
  }

 private:
  alignas(64) std::byte tile_[kTileBytes];
  Reader reader_;
  DType from_;
  DType to_;
  int64_t held_ = 0;  // Elements in `tile_`.
};

// Calls visit(first, count, a, b) with tiles of both operands of a Compare or an Arithmetic.
template <class Binary, class Visit>
void ForEachTilePair(const Binary& binary, Pieces& pieces, Visit visit) {
  const int width = std::max({Width(binary.dtype), Width(binary.a.dtype), Width(binary.b.dtype)});
  pieces.Split(binary.a.layout.size(), PieceSize(width), [&](int64_t begin, int64_t end) {
    CastReader a(binary.a, binary.dtype);
    CastReader b(binary.b, binary.dtype);
    // Several tiles share the cache here.
    ForEachTile(begin, end, TileSize(width) / 4, [&](int64_t first, int64_t count) {
      visit(first, count, a.Read(first, count), b.Read(first, count));
    });
  });
}

}  // namespace

void Run(const Cast& cast, Pieces& pieces) {
  const int from = Width(cast.from);
  const int to = Width(cast.to);
  pieces.Split(cast.size, PieceSize(std::max(from, to)), [&](int64_t begin, int64_t end) {
    CastRun(cast.from, At(cast.x, begin, from), end - begin, cast.to, At(cast.out, begin, to));
  });
}

void Run(const Compare& compare, Pieces& pieces) {
  ForEachTilePair(compare, pieces, [&](int64_t first, int64_t count, const void* a, const void* b) {
    simd::Compare(compare.relation, compare.dtype, a, b, count, compare.words + first / kWordBits);
  });
}

void Run(const Arithmetic& arithmetic, Pieces& pieces) {
  const DType dtype = arithmetic.dtype;
  const DType out_dtype = arithmetic.out_dtype;
  const auto calculate = [&](int64_t first, int64_t count, const void* a, const void* b) {
    std::byte* out = At(arithmetic.out, first, Width(out_dtype));
    if (out_dtype == dtype) return simd::Calculate(arithmetic.function, dtype, a, b, count, out);
    float floats[TileSize(sizeof(float))];
    simd::Calculate(arithmetic.function, dtype, a, b, count, floats);
    CastRun(dtype, floats, count, out_dtype, out);
  };
  ForEachTilePair(arithmetic, pieces, calculate);
}

}  // namespace tensift::kernels::cpu
