#include "core/program/fold.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <variant>

#include "core/base/error.h"
#include "core/base/overloaded.h"

namespace tensift {
namespace {

using Function = op::Arithmetic::Op;

template <class T>
T Real(const Scalar& scalar) {
  return std::visit(Overloaded{
                        [](std::complex<double> z) { return static_cast<T>(z.real()); },
                        [](auto real) { return static_cast<T>(real); },
                    },
                    scalar);
}

template <class T>
T Compute(Function function, const Scalar& left, const Scalar& right) {
  const T a = Real<T>(left);
  const T b = Real<T>(right);
  switch (function) {  // clang-format off
    case Function::kAdd: return a + b;
    case Function::kSubtract: return a - b;
    case Function::kMultiply: return a * b;
    case Function::kDivide: return a / b;
    case Function::kNegative: return -a;
    case Function::kAbs: break;
  }  // clang-format on
  return std::abs(a);
}

}  // namespace

std::optional<absl::StatusOr<Scalar>> Fold(Function function, const Scalar& a, const Scalar* b) {
  const bool unary = function == Function::kNegative || function == Function::kAbs;
  if (unary != (b == nullptr)) return std::nullopt;
  const Scalar& right = unary ? a : *b;
  const Kind kind = std::max(KindOf(DefaultDType(a)), KindOf(DefaultDType(right)));
  if (kind == Kind::kComplex) return std::nullopt;

  if (function == Function::kDivide && Real<double>(right) == 0) {
    return Error(Reason::kInvalidValue, "the number ", FormatScalar(a), " is divided by zero");
  }
  if (kind == Kind::kFloat || function == Function::kDivide) {
    return Scalar(Compute<double>(function, a, right));
  }

  static_assert(std::numeric_limits<long double>::digits >= 64, "every result that fits is exact");
  const auto result = Compute<long double>(function, a, right);
  if (result < -0x1p63L || result >= 0x1p64L) {
    return Error(Reason::kScalarOverflow, "the number ", static_cast<double>(result),
                 " does not fit a 64-bit integer");
  }
  if (result < 0x1p63L) return Scalar(static_cast<int64_t>(result));
  return Scalar(static_cast<uint64_t>(result));
}

}  // namespace tensift
