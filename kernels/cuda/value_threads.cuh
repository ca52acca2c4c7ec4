// Threads that compute with the elements' values. Dtypes and operators are switches that a whole
// grid takes the same way, so each is one kernel.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/tensor/cast.h"
#include "kernels/cuda/access.cuh"
#include "kernels/cuda/bit_threads.cuh"

namespace tensift::kernels::cuda {

// An element of any dtype, between the two halves of a cast. Going through it takes code for each
// dtype, where a direct cast would take code for each pair.
class Widened {
 public:
  template <class T>
  static TENSIFT_DEVICE Widened Of(T element) {
    return Widened(Widen(element));
  }

  static TENSIFT_DEVICE Widened Load(DType dtype, const void* data, int64_t offset) {
    return VisitDType(dtype, [&]<class T>(T) { return Of(static_cast<const T*>(data)[offset]); });
  }

  template <class T>
  TENSIFT_DEVICE T As() const {
    if (kind_ == Kind::kSigned) return Narrow<T>(static_cast<int64_t>(integer_));
    return kind_ == Kind::kUnsigned ? Narrow<T>(integer_) : Narrow<T>(number_);
  }

  TENSIFT_DEVICE void Store(DType dtype, void* data, int64_t offset) const {
    VisitDType(dtype, [&]<class T>(T) { static_cast<T*>(data)[offset] = As<T>(); });
  }

 private:
  constexpr explicit Widened(int64_t value) : kind_(Kind::kSigned), integer_(value) {}
  constexpr explicit Widened(uint64_t value) : kind_(Kind::kUnsigned), integer_(value) {}
  constexpr explicit Widened(double value) : number_{value, 0} {}
  constexpr explicit Widened(Complex<double> value) : number_(value) {}

  Kind kind_ = Kind::kComplex;
  uint64_t integer_ = 0;
  Complex<double> number_ = {};
};

TENSIFT_DEVICE Widened ElementAt(const TypedWalk& source, int64_t position) {
  return Widened::Load(source.dtype, source.data, OffsetOf(source.walk, position));
}

TENSIFT_DEVICE void RunThread(const CastElements& body, int64_t i) {
  Widened::Load(body.from, body.x, i).Store(body.to, body.out, i);
}

TENSIFT_DEVICE void RunThread(const CompareBytes& body, int64_t byte) {
  reinterpret_cast<uint8_t*>(body.words)[byte] = MakeByte(byte, body.size, [&](int64_t i) {
    const Widened left = ElementAt(body.a, i);
    const Widened right = ElementAt(body.b, i);
    return VisitDType(body.dtype, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T> || kIsComplex<T>) {
        return Holds(body.relation, left.As<T>(), right.As<T>());
      } else {
        return false;
      }
    });
  });
}

TENSIFT_DEVICE void RunThread(const CalculateElements& body, int64_t i) {
  const Widened left = ElementAt(body.a, i);
  const Widened right = ElementAt(body.b, i);
  const Widened result = VisitDType(body.dtype, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      return Widened::Of(Calculate(body.function, left.As<T>(), right.As<T>()));
    } else {
      return left;
    }
  });
  result.Store(body.out_dtype, body.out, i);
}

template <class T, class Total>
TENSIFT_DEVICE void Sum(const SumElements& body, int64_t i) {
  const T* x = static_cast<const T*>(body.x) + OffsetOf(body.kept, i % body.kept_size);
  const int64_t first = i / body.kept_size * kSumBlock;
  Total total = 0;
  for (int64_t r = first; r < first + kSumBlock && r < body.summed_size; ++r) {
    total += Convert<Total>(x[OffsetOf(body.summed, r)]);
  }
  static_cast<Total*>(body.out)[i] = total;
}

TENSIFT_DEVICE void RunThread(const SumElements& body, int64_t i) {
  if (body.dtype == DType::kBool) return Sum<Bool, int64_t>(body, i);
  if (body.dtype == DType::kInt64) return Sum<uint64_t, uint64_t>(body, i);
  return body.dtype == DType::kFloat32 ? Sum<float, float>(body, i) : Sum<double, double>(body, i);
}

TENSIFT_DEVICE void RunThread(const ScaleIndices& body, int64_t i) {
  int64_t index = static_cast<const int64_t*>(body.indices.data)[OffsetOf(body.indices.walk, i)];
  if (index < 0 && body.indices.dtype == DType::kInt64) index += body.axis.size;
  if (index < 0 || index >= body.axis.size) {
    atomicMin(reinterpret_cast<long long*>(body.first_bad), i);
    index = 0;
  }
  body.offsets[i] = index * body.axis.stride + (body.accumulate ? body.offsets[i] : 0);
}

TENSIFT_DEVICE void RunThread(const Iota& body, int64_t i) { body.out[i] = i; }

}  // namespace tensift::kernels::cuda
