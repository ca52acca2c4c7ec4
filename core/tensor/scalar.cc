#include "core/tensor/scalar.h"

#include <cmath>
#include <cstring>
#include <format>
#include <limits>
#include <utility>

#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "core/tensor/cast.h"

namespace tensift {
namespace {

template <class Integer>
bool Fits(const Scalar& scalar) {
  using Limits = std::numeric_limits<Integer>;
  return std::visit(Overloaded{
                        [](bool) { return true; },
                        [](std::complex<double>) { return false; },
                        [](double value) {
                          return std::trunc(value) >= Limits::min() &&
                                 value < std::ldexp(1.0, Limits::digits);
                        },
                        [](auto integer) { return std::in_range<Integer>(integer); },
                    },
                    scalar);
}

template <class T>
absl::Status CheckStorable(const Scalar& scalar, DType dtype) {
  if (std::holds_alternative<std::complex<double>>(scalar) && !kIsComplex<T> &&
      dtype != DType::kBool) {
    return Error(Reason::kWrongDtype, "the complex scalar ", FormatScalar(scalar),
                 " cannot become ", dtype);
  }
  if constexpr (std::is_integral_v<T>) {
    if (const auto* real = std::get_if<double>(&scalar); real && std::isnan(*real)) {
      return Error(Reason::kInvalidValue, "the scalar nan cannot become ", dtype);
    }
    if (!Fits<T>(scalar)) {
      return Error(Reason::kScalarOverflow, "the scalar ", FormatScalar(scalar), " does not fit ",
                   dtype, ", which holds ", +std::numeric_limits<T>::min(), " to ",
                   +std::numeric_limits<T>::max());
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string FormatScalar(const Scalar& scalar) {
  return std::visit(
      Overloaded{
          [](bool value) { return std::string(value ? "True" : "False"); },
          [](std::complex<double> z) { return std::format("({}{:+}j)", z.real(), z.imag()); },
          [](auto real) { return std::format("{}", real); },
      },
      scalar);
}

bool IsTrue(const Scalar& scalar) {
  return std::visit([]<class T>(T number) { return number != T{}; }, scalar);
}

DType DefaultDType(const Scalar& scalar) {
  return std::visit(
      Overloaded{
          [](bool) { return DType::kBool; },
          [](int64_t) { return DType::kInt64; },
          [](uint64_t n) { return std::in_range<int64_t>(n) ? DType::kInt64 : DType::kUInt64; },
          [](double) { return DType::kFloat64; },
          [](std::complex<double>) { return DType::kComplex128; },
      },
      scalar);
}

DType Promote(DType dtype, const Scalar& scalar) {
  const DType own = DefaultDType(scalar);
  if (IsInteger(own)) return dtype == DType::kBool ? DType::kInt64 : dtype;
  if (KindOf(own) <= KindOf(dtype)) return dtype;
  return KindOf(dtype) == Kind::kFloat ? Promote(dtype, DType::kComplex64) : own;
}

absl::Status StoreScalar(const Scalar& scalar, DType dtype, void* element) {
  return VisitDType(dtype, [&]<class T>(T value) -> absl::Status {
    RETURN_IF_ERROR(CheckStorable<T>(scalar, dtype));
    value = std::visit(
        Overloaded{
            [](std::complex<double> z) { return Narrow<T>(Complex<double>{z.real(), z.imag()}); },
            // NumPy rounds a Python integer to a double on its way to a float32.
            [](auto real) {
              constexpr bool kTwice = std::is_same_v<T, float> || std::is_same_v<T, Complex<float>>;
              return kTwice ? Convert<T>(static_cast<double>(real)) : Convert<T>(real);
            },
        },
        scalar);
    std::memcpy(element, &value, sizeof value);
    return absl::OkStatus();
  });
}

Scalar LoadScalar(DType dtype, const void* element) {
  return VisitDType(dtype, [&]<class T>(T value) -> Scalar {
    std::memcpy(&value, element, sizeof value);
    if constexpr (std::is_same_v<T, Bool>) {
      return value.byte != 0;
    } else if constexpr (kIsComplex<T>) {
      return std::complex<double>(value.re, value.im);
    } else {
      return Widen(value);
    }
  });
}

Scalar ElementAt(const Tensor& tensor, int64_t index) {
  if (tensor.bit_packed) return (*tensor.buffer.data<uint8_t>(index / 8) >> index % 8 & 1) != 0;
  return LoadScalar(tensor.dtype, tensor.buffer.data(index * Width(tensor.dtype)));
}

absl::StatusOr<Tensor> ScalarTensor(const Scalar& scalar, DType dtype) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, {}));
  RETURN_IF_ERROR(StoreScalar(scalar, dtype, tensor.buffer.data()));
  return tensor;
}

}  // namespace tensift
