// The elementwise routines that are made of several functions.

#include <cmath>
#include <cstdlib>
#include <optional>

#include "server/ops/dense.h"
#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"

namespace tensift::ops {
namespace {

// `real_function` of a real x, or of each part of a complex one.
template <class RealFunction>
Term OfEachPart(const Term& x, RealFunction real_function) {
  if (x.kind() != Kind::kComplex) return real_function(x);
  Context& context = x.context();
  ASSIGN_OR_RETURN(Tensor z, context.Allocate({x.dtype()}, x.shape()));
  for (const int which : {0, 1}) {
    ASSIGN_OR_RETURN(const Formula part, real_function(x.Part(which)).formula());
    RETURN_IF_ERROR(WriteInto(context, part, {part.type().dtype, {2 * z.size()}, z.buffer},
                              {which, {{z.size(), 2}}}));
  }
  return {context, std::move(z)};
}

// Nothing for a Python integer that no element of x can pass, though it does not fit their dtype.
std::optional<Term> BoundOf(Arguments& given, const Term& x, std::string_view old_name,
                            std::string_view name) {
  if (!given.Has(old_name) && !given.Has(name)) return std::nullopt;
  Term bound = given.Operand(given.Has(name) ? name : old_name);
  if (!bound.scalar() || !IsInteger(bound.dtype()) || !IsInteger(x.dtype()) ||
      bound.As(x.dtype()).status().ok()) {
    return bound;
  }
  return (RealPartOf(*bound.scalar()) < 0) == (name == "min") ? std::nullopt : std::optional(bound);
}

Term Clip(Arguments& given) {
  if ((given.Has("a_min") || given.Has("a_max")) && (given.Has("min") || given.Has("max"))) {
    return Error(Reason::kInvalidValue, "give a_min and a_max, or min and max, but not both");
  }
  Term x = given.Array();
  const std::optional<Term> low = BoundOf(given, x, "a_min", "min");
  const std::optional<Term> high = BoundOf(given, x, "a_max", "max");
  DType dtype = x.dtype();
  for (const bool weak : {false, true}) {
    for (const std::optional<Term>& bound : {low, high}) {
      if (!bound || weak != (bound->scalar() != nullptr)) continue;
      dtype = weak ? Promote(dtype, *bound->scalar()) : Promote(dtype, bound->dtype());
    }
  }
  // ml_dtypes has no clip of its own. A float8 could not even hold an infinite bound.
  if (low && high && !IsNativeToNumpy(dtype)) dtype = DType::kFloat32;
  x = x.As(dtype);
  if (low) x = Calculate(Function::kMaximum, x, *low);
  return high ? Calculate(Function::kMinimum, x, *high) : x;
}

Term Round(Arguments& given) {
  Term x = given.Array();
  const int64_t decimals = std::clamp<int64_t>(given.Integer("decimals", 0), -400, 400);
  if (IsInteger(x.dtype()) && decimals >= 0) return x;
  if (x.dtype() == DType::kBool && decimals != 0) {
    return Error(Reason::kWrongDtype, "bools have no decimals");
  }
  double scale = 1;  // By multiplying, as NumPy does it.
  for (int64_t i = 0; i < std::abs(decimals); ++i) scale *= 10;
  return OfEachPart(x, [&](const Term& real) {
    if (decimals == 0) return Calculate(Function::kRint, real);
    if (decimals > 0) return Calculate(Function::kRint, real * scale) / scale;
    return (Calculate(Function::kRint, real / scale) * scale).As(real.dtype());
  });
}

Term NanToNum(Arguments& given) {
  if (!given.Flag("copy", true)) {
    return Error(Reason::kInvalidValue,
                 "it changes no operand, so copy must be true; assign the result");
  }
  Term x = given.Array();
  if (x.kind() < Kind::kFloat) return x;
  return OfEachPart(x, [&](const Term& real) {
    const auto instead = [&](std::string_view name, double otherwise) -> Term {
      if (!given.Has(name)) return otherwise;
      const Term chosen = given.Operand(name);
      if (BroadcastShapes(chosen.shape(), real.shape()) == real.shape())
        return chosen.As(real.dtype());
      return Error(Reason::kShapeMismatch, name, " does not broadcast to shape ",
                   FormatShape(real.shape()));
    };
    const double largest = LargestOf(real.dtype());
    const Term number = real.Number();
    return Where(IsNan(real), instead("nan", 0),
                 Where(number == double{INFINITY}, instead("posinf", largest),
                       Where(number == -double{INFINITY}, instead("neginf", -largest), real)));
  });
}

Term IsInfinite(const Term& x) {
  if (x.kind() == Kind::kComplex) return IsInfinite(x.Part(0)) | IsInfinite(x.Part(1));
  return x.kind() == Kind::kFloat ? Calculate(Function::kAbs, x.Number()) == double{INFINITY}
                                  : IsNan(x);
}

Term SignBit(Arguments& given) {
  const Term x = given.Array();
  if (x.kind() == Kind::kComplex)
    return Error(Reason::kWrongDtype, "a complex number has no sign bit");
  return (x.kind() == Kind::kFloat ? x.Reinterpreted(SignedDType(Width(x.dtype()))) : x) < 0;
}

template <int kWhich>
Term RealOrImaginary(Arguments& given) {
  const Term x = given.Array();
  if (x.kind() == Kind::kComplex) return x.Part(kWhich);
  return kWhich == 0 ? x : Term(given.context(), Scalar(false)).As(x.dtype()).Broadcast(x.shape());
}

}  // namespace

std::vector<Implementation> Functions() {
  return {
      {"clip", Clip},
      {"round", Round},
      {"nan_to_num", NanToNum},
      {"isinf", [](Arguments& given) { return IsInfinite(given.Array()); }},
      {"signbit", SignBit},
      {"real", RealOrImaginary<0>},
      {"imag", RealOrImaginary<1>},
  };
}

}  // namespace tensift::ops
