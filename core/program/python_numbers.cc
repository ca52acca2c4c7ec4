#include "core/program/python_numbers.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <variant>

#include "core/base/error.h"
#include "core/program/definitions.h"

namespace tensift {
namespace {

// Python's integers have no bounds, so a result is worked out in a type that shows an overflow.
template <class F>
long double OnIntegers(Function function, const Scalar& a, const Scalar& b) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "every result that fits is exact");
  const auto x = RealPartOf<long double>(a);
  const auto y = RealPartOf<long double>(b);
  if constexpr (F::kRow.rule == DTypeRule::kBitwise) {
    if constexpr (F::kRow.arity == 1) {
      return F::Of(RealPartOf<__int128_t>(a));
    } else {
      return F::Of(RealPartOf<__int128_t>(a), RealPartOf<__int128_t>(b));
    }
  } else if constexpr (F::kRow.rule == DTypeRule::kShift) {
    const int count = static_cast<int>(std::min(y, 128.0L));
    return std::floor(std::ldexp(x, function == Function::kLeftShift ? count : -count));
  } else {
    return Calculate<F>(x, y);
  }
}

absl::StatusOr<Scalar> AsInteger(long double whole) {
  if (whole < -0x1p63L || whole >= 0x1p64L) {
    return Error(Reason::kScalarOverflow, "the number ", static_cast<double>(whole),
                 " does not fit a 64-bit integer");
  }
  if (whole < 0x1p63L) return Scalar(static_cast<int64_t>(whole));
  return Scalar(static_cast<uint64_t>(whole));
}

using Complex128 = std::complex<double>;

// Python multiplies out a small whole power, so that 1j ** 2 is exactly -1.
Complex128 PowerOf(Complex128 base, Complex128 exponent) {
  const double whole = exponent.real();
  if (exponent.imag() != 0 || whole != std::trunc(whole) || std::abs(whole) > 100) {
    return std::pow(base, exponent);
  }
  Complex128 result = 1;
  for (int bits = static_cast<int>(std::abs(whole)); bits > 0; bits /= 2, base *= base) {
    if (bits % 2 == 1) result *= base;
  }
  return whole < 0 ? 1.0 / result : result;
}

std::optional<absl::StatusOr<Scalar>> OnComplex(Function function, const Scalar& a,
                                                const Scalar& b) {
  using enum Function;
  const auto widen = [](auto number) { return Complex128(number); };
  const Complex128 x = std::visit(widen, a);
  const Complex128 y = std::visit(widen, b);
  if (function == kDivide && y == 0.0) {
    return Error(Reason::kInvalidValue, "the number ", FormatScalar(a), " is divided by zero");
  }
  if (function == kPower && x == 0.0 && (y.imag() != 0 || y.real() < 0)) {
    return Error(Reason::kInvalidValue, "zero has no negative or complex power");
  }
  if (function == kAdd) return Scalar(x + y);
  if (function == kSubtract) return Scalar(x - y);
  if (function == kMultiply) return Scalar(x * y);
  if (function == kDivide) return Scalar(x / y);
  if (function == kPower) return Scalar(PowerOf(x, y));
  if (function == kNegative) return Scalar(-x);
  if (function == kAbs) return Scalar(std::abs(x));
  return std::nullopt;
}

// What Python refuses and NumPy does not.
absl::Status CheckOperands(Function function, const Scalar& a, const Scalar& b) {
  using enum Function;
  const auto x = RealPartOf(a);
  const auto y = RealPartOf(b);
  if ((function == kDivide || function == kFloorDivide || function == kRemainder) && y == 0) {
    return Error(Reason::kInvalidValue, "the number ", FormatScalar(a), " is divided by zero");
  }
  if (function == kPower && x == 0 && y < 0) {
    return Error(Reason::kInvalidValue, "zero has no negative power");
  }
  if (RowOf(function).rule == DTypeRule::kShift && y < 0) {
    return Error(Reason::kInvalidValue, "a number cannot be shifted by ", FormatScalar(b));
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<absl::StatusOr<Scalar>> Fold(Function function, const Scalar& a, const Scalar* b) {
  const FunctionRow& row = RowOf(function);
  if (row.in_python.empty() || row.arity != (b ? 2 : 1)) return std::nullopt;
  const Scalar& right = b ? *b : a;
  const Kind kind = std::max(KindOf(DefaultDType(a)), KindOf(DefaultDType(right)));
  if (kind == Kind::kComplex) return OnComplex(function, a, right);
  const bool gives_bool = kind == Kind::kBool && row.rule == DTypeRule::kBitwise;
  if ((kind == Kind::kFloat && !WorksInFloats(row.rule)) || (gives_bool && !b)) return std::nullopt;
  RETURN_IF_ERROR(CheckOperands(function, a, right));

  const auto x = RealPartOf(a);
  const auto y = RealPartOf(right);
  if (function == Function::kPower && x < 0 && std::isfinite(x) && std::isfinite(y) &&
      y != std::trunc(y)) {
    return Scalar(std::pow(std::complex(x), y));
  }
  const bool is_whole =
      kind != Kind::kFloat && WorksInIntegers(row.rule) && !(function == Function::kPower && y < 0);
  return VisitFunction(function, [&]<class F>(F) -> absl::StatusOr<Scalar> {
    if constexpr (!F::kRow.in_python.empty()) {
      if constexpr (WorksIn<F, double>) {
        if (!is_whole) return Scalar(Calculate<F>(x, y));
      }
      const long double whole = OnIntegers<F>(function, a, right);
      return gives_bool ? Scalar(whole != 0) : AsInteger(whole);
    }
    return a;
  });
}

absl::StatusOr<Scalar> FoldOrRefuse(Function function, const Scalar& a, const Scalar* b) {
  using enum Function;
  if (std::optional<absl::StatusOr<Scalar>> folded = Fold(function, a, b))
    return *std::move(folded);
  const auto x = RealPartOf<long double>(a);
  const auto* z = std::get_if<Complex128>(&a);
  if (function == kConjugate) return z ? std::conj(*z) : a;
  if (!z && !(b && std::holds_alternative<Complex128>(*b))) {
    if (function == kMinimum && b) return RealPartOf<long double>(*b) < x ? *b : a;
    if (function == kMaximum && b) return RealPartOf<long double>(*b) > x ? *b : a;
    if (function == kTrunc || function == kRint) {
      if (std::isnan(x)) return Error(Reason::kInvalidValue, "nan cannot become an integer");
      return AsInteger(function == kTrunc ? std::trunc(x) : std::rint(x));
    }
  }
  return Error(Reason::kWrongDtype, "Python's numbers have no ", RowOf(function).name, " of ",
               FormatScalar(a), b ? absl::StrCat(" and ", FormatScalar(*b)) : "");
}

}  // namespace tensift
