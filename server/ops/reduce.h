// Combining elements along axes, in the order that kernels::Reduce fixes.
#pragma once

#include <optional>

#include "server/ops/axes.h"
#include "server/ops/term.h"

namespace tensift::ops {

// The dtype that a sum or a product of `dtype` is worked out in: int64, uint64, float64 or
// complex128.
DType WidestOf(DType dtype);

// A float or complex dtype itself, and float64 for any other.
inline DType InexactOf(DType dtype) {
  return KindOf(dtype) >= Kind::kFloat ? dtype : DType::kFloat64;
}

struct Reduced {
  Term total;
  Term count;  // Of the elements that took part in each, as int64. It is 0 unless asked for.
};

// Combines the elements of x at which `where`, if any, is true. `function` is kAdd or kMultiply,
// which give the WidestOf, or kMinimum, kMaximum, kFmin or kFmax, which keep the dtype. The results
// have a size of one along each of `axes`.
Reduced Reduce(Function function, const Term& x, const AxisSet& axes,
               const std::optional<Term>& where = {}, bool counts = false);

inline Term Total(Function function, const Term& x, const AxisSet& axes,
                  const std::optional<Term>& where = {}) {
  return Reduce(function, x, axes, where).total;
}

// The number of elements that are not zero, in the same shape.
Term CountTrues(const Term& x, const AxisSet& axes);

// The least position along `axes`, in row-major order, at which the mask is true. There must be
// one.
Term FirstTrue(const Term& mask, const AxisSet& axes);

// Running sums along one axis, in x's own dtype.
Term RunningSums(const Term& x, int axis);

}  // namespace tensift::ops
