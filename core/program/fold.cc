#include "core/program/fold.h"

#include <algorithm>
#include <complex>
#include <cstdint>
#include <limits>
#include <variant>

#include "core/base/error.h"
#include "core/base/overloaded.h"

namespace tensift {
namespace {

template <class T>
T Real(const Scalar& scalar) {
  return std::visit(Overloaded{
                        [](std::complex<double> z) { return static_cast<T>(z.real()); },
                        [](auto real) { return static_cast<T>(real); },
                    },
                    scalar);
}

template <class F>
absl::StatusOr<Scalar> FoldIntegers(const Scalar& a, const Scalar& b) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "every result that fits is exact");
  const long double result = Calculate<F>(Real<long double>(a), Real<long double>(b));
  if (result < -0x1p63L || result >= 0x1p64L) {
    return Error(Reason::kScalarOverflow, "the number ", static_cast<double>(result),
                 " does not fit a 64-bit integer");
  }
  if (result < 0x1p63L) return Scalar(static_cast<int64_t>(result));
  return Scalar(static_cast<uint64_t>(result));
}

}  // namespace

std::optional<absl::StatusOr<Scalar>> Fold(Function function, const Scalar& a, const Scalar* b) {
  const FunctionRow row = RowOf(function);
  if (row.in_python.empty() || row.arity != (b ? 2 : 1)) return std::nullopt;
  const Scalar& right = b ? *b : a;
  const Kind kind = std::max(KindOf(DefaultDType(a)), KindOf(DefaultDType(right)));
  if (kind == Kind::kComplex) return std::nullopt;

  if (function == Function::kDivide && Real<double>(right) == 0) {
    return Error(Reason::kInvalidValue, "the number ", FormatScalar(a), " is divided by zero");
  }
  return VisitFunction(function, [&]<class F>(F) -> absl::StatusOr<Scalar> {
    if constexpr (!F::kRow.in_python.empty() && WorksIn<F, int64_t>) {
      if (kind != Kind::kFloat) return FoldIntegers<F>(a, right);
    }
    return Scalar(Calculate<F>(Real<double>(a), Real<double>(right)));
  });
}

}  // namespace tensift
