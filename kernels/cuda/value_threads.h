// Threads that compute with the elements' values. Dtypes and operators are switches that a whole
// grid takes the same way, so each is one kernel.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/access.h"
#include "kernels/cuda/bit_threads.h"
#include "tensor/cast.h"

namespace tensift::kernels::cuda {

// An element of any dtype, between the two halves of a cast. Going through it takes code for each
// dtype, where a direct cast would take code for each pair.
class Widened {
 public:
  template <class T>
  static TENSIFT_HOST_DEVICE Widened Of(T element) {
    return Widened(Widen(element));
  }

  static TENSIFT_HOST_DEVICE Widened Load(DType dtype, const void* data, int64_t offset) {
    return VisitDType(dtype, [&]<class T>(T) { return Of(static_cast<const T*>(data)[offset]); });
  }

  template <class T>
  TENSIFT_HOST_DEVICE T As() const {
    if (kind_ == Kind::kSigned) return Narrow<T>(static_cast<int64_t>(integer_));
    return kind_ == Kind::kUnsigned ? Narrow<T>(integer_) : Narrow<T>(number_);
  }

  TENSIFT_HOST_DEVICE void Store(DType dtype, void* data, int64_t offset) const {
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

struct TypedWalk {
  explicit TypedWalk(const TypedSource& source)
      : dtype(source.dtype), data(source.data), walk(source.layout) {}

  TENSIFT_HOST_DEVICE Widened operator[](int64_t position) const {
    return Widened::Load(dtype, data, walk.OffsetOf(position));
  }

  DType dtype;
  const void* data;
  Walk walk;
};

struct CastElements : Cast {
  TENSIFT_HOST_DEVICE void operator()(int64_t i) const {
    Widened::Load(from, x, i).Store(to, out, i);
  }
};

struct CompareBytes {
  TENSIFT_HOST_DEVICE void operator()(int64_t byte) const {
    reinterpret_cast<uint8_t*>(words)[byte] = MakeByte(byte, size, [&](int64_t i) {
      const Widened left = a[i];
      const Widened right = b[i];
      return VisitDType(dtype, [&]<class T>(T) {
        if constexpr (std::is_arithmetic_v<T> || kIsComplex<T>) {
          return Holds(relation, left.As<T>(), right.As<T>());
        } else {
          return false;
        }
      });
    });
  }

  Relation relation;
  DType dtype;
  TypedWalk a;
  TypedWalk b;
  int64_t size;
  uint64_t* words;
};

struct CalculateElements {
  TENSIFT_HOST_DEVICE void operator()(int64_t i) const {
    const Widened left = a[i];
    const Widened right = b[i];
    const Widened result = VisitDType(dtype, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) {
        return Widened::Of(Calculate(function, left.As<T>(), right.As<T>()));
      } else {
        return left;
      }
    });
    result.Store(out_dtype, out, i);
  }

  Function function;
  DType dtype;
  TypedWalk a;
  TypedWalk b;
  DType out_dtype;
  void* out;
};

// One thread makes one sum, which keeps the order that SumBlocks fixes.
struct SumElements {
  TENSIFT_HOST_DEVICE void operator()(int64_t i) const {
    if (dtype == DType::kBool) return Sum<Bool, int64_t>(i);
    if (dtype == DType::kInt64) return Sum<uint64_t, uint64_t>(i);
    return dtype == DType::kFloat32 ? Sum<float, float>(i) : Sum<double, double>(i);
  }

  template <class T, class Total>
  TENSIFT_HOST_DEVICE void Sum(int64_t i) const {
    const int64_t base = kept.OffsetOf(i % kept_size);
    const int64_t first = i / kept_size * kSumBlock;
    Total total = 0;
    for (int64_t r = first; r < first + kSumBlock && r < summed_size; ++r) {
      total += Convert<Total>(static_cast<const T*>(x)[base + summed.OffsetOf(r)]);
    }
    static_cast<Total*>(out)[i] = total;
  }

  DType dtype;
  const void* x;
  Walk kept;
  int64_t kept_size;
  Walk summed;
  int64_t summed_size;
  void* out;
};

struct ScaleIndices {
  TENSIFT_HOST_DEVICE void operator()(int64_t i) const {
    int64_t index = static_cast<const int64_t*>(indices.data)[indices.walk.OffsetOf(i)];
    if (index < 0 && indices.dtype == DType::kInt64) index += axis.size;
    if (index < 0 || index >= axis.size) {
      AtomicMin(first_bad, i);
      index = 0;
    }
    offsets[i] = index * axis.stride + (accumulate ? offsets[i] : 0);
  }

  TypedWalk indices;
  Axis axis;
  bool accumulate;
  int64_t* offsets;
  int64_t* first_bad;
};

struct Iota {
  TENSIFT_HOST_DEVICE void operator()(int64_t i) const { out[i] = i; }

  int64_t* out;
};

}  // namespace tensift::kernels::cuda
