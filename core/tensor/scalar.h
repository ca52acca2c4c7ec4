// A number with no dtype of its own, as a Python number is to NumPy 2.
#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "core/base/overloaded.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor.h"

namespace tensift {

using Scalar = std::variant<bool, int64_t, uint64_t, double, std::complex<double>>;

// As Python spells it: "True", "42", "0.5", "(1+2j)".
std::string FormatScalar(const Scalar& scalar);

// Whether it is not zero.
bool IsTrue(const Scalar& scalar);

// A long double holds any scalar's exactly.
template <class Float = double>
Float RealPartOf(const Scalar& scalar) {
  return std::visit(Overloaded{[](std::complex<double> z) { return static_cast<Float>(z.real()); },
                               [](auto real) { return static_cast<Float>(real); }},
                    scalar);
}

// The dtype that NumPy gives the scalar when it stands alone.
DType DefaultDType(const Scalar& scalar);

// The dtype of an operation between a tensor and a scalar. Only the scalar's kind counts, so
// 0.1 does not widen a float32 and 1000 does not widen an int8.
DType Promote(DType dtype, const Scalar& scalar);

// Writes the scalar as one element of `dtype`. A float is truncated to an integer or rounded to a
// narrower float; a value outside an integer dtype's range is refused, as is complex to real.
absl::Status StoreScalar(const Scalar& scalar, DType dtype, void* element);

// The exact value of one element of `dtype`.
Scalar LoadScalar(DType dtype, const void* element);

// The same for a position, in row-major order, of a host tensor that may be packed.
Scalar ElementAt(const Tensor& tensor, int64_t index);

// A 0-d tensor, by the rules of StoreScalar.
absl::StatusOr<Tensor> ScalarTensor(const Scalar& scalar, DType dtype);

}  // namespace tensift
