// Sums, means, extremes and their relatives.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "absl/strings/strip.h"
#include "server/ops/reduce.h"
#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"

namespace tensift::ops {
namespace {

using enum Function;

enum class Nans { kCount, kAreSkipped };

// What a reduction works on.
struct Reduction {
  Reduced Of(Function function, const Term& terms, bool counts = false) const {
    return Reduce(function, terms, axes, where, counts);
  }

  void SkipNans() {
    if (x.kind() >= Kind::kFloat) where = where ? *where & ~IsNan(x) : ~IsNan(x);
  }

  Term x;
  AxisSet axes;
  std::optional<Term> where;
  Shape shape;  // Of the result.
};

// As NumPy's ufuncs do, this lets a 0-d tensor have the axis 0 or -1.
absl::StatusOr<AxisSet> AxesOrScalar(Arguments& given, const Shape& shape) {
  const bool is_one = shape.empty() && given.Has("axis") && !given.IsSequence("axis");
  return given.Axes(is_one ? Shape{1} : shape);
}

// A selection is reduced where it lies, if its axis is among those reduced.
Reduction InPlaceOf(Context& context, const Value::State& state, const AxisSet& axes) {
  const auto& [cover, mask] = *state.filter;
  const int begin = std::ssize(cover.outer);
  const int end = begin + std::ssize(cover.covered);
  AxisSet whole = AxisSet::Range(begin, end);
  for (int axis = 0; axis < begin; ++axis) {
    if (axes.has(axis)) whole.Add(axis);
  }
  for (int axis = 0; axis < std::ssize(cover.inner); ++axis) {
    if (axes.has(begin + 1 + axis)) whole.Add(end + axis);
  }
  return {{context, state.formula},
          whole,
          Term(context, Formula(kBit, mask.bits.buffer, cover.BitLayout()))};
}

absl::StatusOr<Reduction> ReductionOf(Arguments& given, bool takes_scalar_axis = true) {
  Context& context = given.context();
  const Term x = given.Array();
  ASSIGN_OR_RETURN(const Value value, x.value());
  const Value::State& state = value.state();
  if (state.where) {
    return Reduction{{context, state.formula}, AxisSet::All(x.rank()), Term(context, *state.where)};
  }
  ASSIGN_OR_RETURN(const AxisSet axes,
                   takes_scalar_axis ? AxesOrScalar(given, x.shape()) : given.Axes(x.shape()));
  Reduction reduction{x, axes};
  if (given.Has("where")) {
    const Term where = given.Operand("where");
    if (where.dtype() != DType::kBool) {
      return Error(Reason::kWrongDtype, "where is ", where.dtype(), ", and must be bool");
    }
    if (BroadcastShapes(where.shape(), x.shape()) != x.shape()) {
      return Error(Reason::kShapeMismatch, "where shape ", FormatShape(where.shape()),
                   " does not broadcast to shape ", FormatShape(x.shape()));
    }
    if (!where.scalar() || !IsTrue(*where.scalar())) reduction.where = where.Broadcast(x.shape());
  } else if (state.filter && axes.has(state.filter->cover.outer.size()) &&
             state.formula.shape().size() <= kMaxRank) {
    reduction = InPlaceOf(context, state, axes);
  }
  reduction.shape = given.Flag("keepdims") ? axes.Collapsed(x.shape()) : axes.Without(x.shape());
  return reduction;
}

// Bools and integers are added up as the widest integer.
DType SumDType(Arguments& given, const Term& x) {
  return given.DTypeOption().value_or(x.kind() >= Kind::kFloat ? x.dtype() : WidestOf(x.dtype()));
}

Term WithInitial(Arguments& given, Function function, const Term& total, DType dtype) {
  if (!given.Has("initial")) return total;
  const Term initial = given.Operand("initial");
  if (initial.rank() > 0) return Error(Reason::kShapeMismatch, "initial must be one number");
  return Calculate(function, total, initial.As(dtype).As(total.dtype()));
}

template <Function kFunction, Nans kNans>
Term SumOrProduct(Arguments& given) {
  ASSIGN_OR_RETURN(Reduction over, ReductionOf(given));
  if (kNans == Nans::kAreSkipped) over.SkipNans();
  const DType dtype = SumDType(given, over.x);
  const Term total = over.Of(kFunction, over.x.As(dtype)).total;
  return WithInitial(given, kFunction, total, dtype).As(dtype).Reshaped(over.shape);
}

absl::StatusOr<DType> MeanDType(Arguments& given, const Term& x) {
  const DType dtype = given.DTypeOption().value_or(InexactOf(x.dtype()));
  if (KindOf(dtype) >= Kind::kFloat) return dtype;
  return Error(Reason::kWrongDtype, "dtype must be a float or complex one, not ", dtype);
}

template <Nans kNans>
Term Mean(Arguments& given) {
  ASSIGN_OR_RETURN(Reduction over, ReductionOf(given, /*takes_scalar_axis=*/false));
  if (kNans == Nans::kAreSkipped) over.SkipNans();
  ASSIGN_OR_RETURN(const DType dtype, MeanDType(given, over.x));
  const auto [total, count] = over.Of(kAdd, over.x.As(dtype), /*counts=*/true);
  return (total / count).As(dtype).Reshaped(over.shape);
}

// |x|^2, as a float64.
Term SquaredSize(const Term& x) {
  const Term wide = x.As(Promote(x.dtype(), DType::kFloat64));
  return (wide * (x.kind() == Kind::kComplex ? Calculate(kConjugate, wide) : wide))
      .As(DType::kFloat64);
}

DType RealDType(DType dtype) { return KindOf(dtype) == Kind::kComplex ? PartDType(dtype) : dtype; }

template <Nans kNans, bool kTakesRoot>
Term Variance(Arguments& given) {
  ASSIGN_OR_RETURN(Reduction over, ReductionOf(given, /*takes_scalar_axis=*/false));
  if (kNans == Nans::kAreSkipped) over.SkipNans();
  ASSIGN_OR_RETURN(const DType dtype, MeanDType(given, over.x));
  if (given.Has("correction") && given.Real("ddof", 0) != 0) {
    return Error(Reason::kInvalidValue, "give ddof or correction, not both");
  }
  const Term x = over.x.As(InexactOf(over.x.dtype()));
  const auto [total, count] = over.Of(kAdd, x, /*counts=*/true);
  const Term squares = over.Of(kAdd, SquaredSize(x - total / count)).total;
  const Term freedom = count - given.Real("correction", given.Real("ddof", 0));
  const bool has_nans = kNans == Nans::kAreSkipped && over.x.kind() >= Kind::kFloat;
  const Term variance = squares / Where(freedom > 0, freedom, has_nans ? double{NAN} : 0.0);
  return (kTakesRoot ? Calculate(kSqrt, variance) : variance)
      .As(given.Has("dtype") ? dtype : RealDType(dtype))
      .Reshaped(over.shape);
}

absl::Status NothingToChoose() {
  return Error(Reason::kInvalidValue,
               "there are no elements to choose from along an axis of size zero");
}

template <Function kFunction>
Term Extreme(Arguments& given) {
  ASSIGN_OR_RETURN(const Reduction over, ReductionOf(given));
  const bool may_be_empty = given.Has("initial");
  if (given.Has("where") && over.where && !may_be_empty) {
    return Error(Reason::kInvalidValue, "where needs initial, for when it is true nowhere");
  }
  if (over.axes.SizeIn(over.x.shape()) == 0 && !may_be_empty) return NothingToChoose();
  const bool is_uncounted = given.Array().value()->state().where.has_value();
  const auto [extreme, count] = over.Of(kFunction, over.x, /*counts=*/is_uncounted);
  if (is_uncounted) {
    ASSIGN_OR_RETURN(const bool is_empty, (count == 0).HasAny());
    if (is_empty) return NothingToChoose();
  }
  return WithInitial(given, kFunction, extreme, extreme.dtype()).Reshaped(over.shape);
}

// The least position at which the extreme stands. A NaN is the extreme wherever there is one.
template <Function kFunction, Nans kNans>
Term PlaceOfExtreme(Arguments& given) {
  Context& context = given.context();
  Term x(context, given.Array().Number().formula());
  RETURN_IF_ERROR(x.status());
  const Shape shape = x.shape();
  ASSIGN_OR_RETURN(const AxisSet axes, AxesOrScalar(given, shape));
  if (axes.SizeIn(shape) == 0) return NothingToChoose();
  if (kNans == Nans::kAreSkipped && x.kind() >= Kind::kFloat) {
    ASSIGN_OR_RETURN(const bool has_only_nans, Total(kMinimum, IsNan(x), axes).HasAny());
    if (has_only_nans) return Error(Reason::kInvalidValue, "every element along an axis is NaN");
    x = Where(IsNan(x), double{kFunction == kMinimum ? INFINITY : -INFINITY}, x);
  }
  Term is_extreme = x == Total(kFunction, x, axes);
  if (x.kind() >= Kind::kFloat) is_extreme = is_extreme | IsNan(x);
  return FirstTrue(is_extreme, axes)
      .Reshaped(given.Flag("keepdims") ? axes.Collapsed(shape) : axes.Without(shape));
}

template <Function kFunction>
Term AnyOrAll(Arguments& given) {
  ASSIGN_OR_RETURN(const Reduction over, ReductionOf(given));
  return over.Of(kFunction, over.x.As(kBit)).total.Reshaped(over.shape);
}

Term CountOfNonzero(Arguments& given) {
  ASSIGN_OR_RETURN(const Reduction over, ReductionOf(given));
  return CountTrues(over.where ? over.x.As(kBit) & *over.where : over.x, over.axes)
      .Reshaped(over.shape);
}

Term Norm(Arguments& given) {
  const int rank = given.Array().rank();
  if (given.Has("axis") ? given.Items("axis").size() != 1 : given.Has("ord") && rank != 1) {
    return Error(Reason::kInvalidValue, "only the norms of vectors are taken: give one axis");
  }
  ASSIGN_OR_RETURN(const Reduction over, ReductionOf(given, /*takes_scalar_axis=*/false));
  // To NumPy, those of ml_dtypes are no floats.
  const DType dtype =
      IsNativeToNumpy(over.x.dtype()) ? RealDType(InexactOf(over.x.dtype())) : DType::kFloat64;
  const double order = given.Real("ord", 2);
  const auto norm = [&]() -> Term {
    if (order == 2) return Calculate(kSqrt, over.Of(kAdd, SquaredSize(over.x)).total);
    if (order == 0) return over.Of(kAdd, over.x.As(kBit)).total;
    const Term sizes = Calculate(kAbs, over.x.kind() < Kind::kFloat ? over.x.As(dtype) : over.x);
    if (order == 1) return over.Of(kAdd, sizes).total;
    if (order == INFINITY) return Calculate(kMaximum, over.Of(kMaximum, sizes).total.Number(), 0);
    if (order == -INFINITY) {
      return over.axes.SizeIn(sizes.shape()) == 0 ? NothingToChoose()
                                                  : over.Of(kMinimum, sizes).total;
    }
    const Term powers = Calculate(kPower, sizes.As(DType::kFloat64), order);
    return Calculate(kPower, over.Of(kAdd, powers).total, 1 / order);
  };
  return norm().As(dtype).Reshaped(over.shape);
}

template <Nans kNans>
Term RunningSum(Arguments& given) {
  Term x = given.Array();
  if (kNans == Nans::kAreSkipped && x.kind() >= Kind::kFloat) x = Where(IsNan(x), 0, x);
  ASSIGN_OR_RETURN(const auto along, given.AlongAxis(x.rank() == 0 ? x.Flat() : x, std::nullopt));
  return RunningSums(along.x.As(SumDType(given, x)), along.axis);
}

}  // namespace

std::vector<Implementation> Reductions() {
  return {
      {"sum", SumOrProduct<kAdd, Nans::kCount>},
      {"nansum", SumOrProduct<kAdd, Nans::kAreSkipped>},
      {"prod", SumOrProduct<kMultiply, Nans::kCount>},
      {"nanprod", SumOrProduct<kMultiply, Nans::kAreSkipped>},
      {"mean", Mean<Nans::kCount>},
      {"nanmean", Mean<Nans::kAreSkipped>},
      {"var", Variance<Nans::kCount, false>},
      {"nanvar", Variance<Nans::kAreSkipped, false>},
      {"std", Variance<Nans::kCount, true>},
      {"nanstd", Variance<Nans::kAreSkipped, true>},
      {"argmin", PlaceOfExtreme<kMinimum, Nans::kCount>},
      {"nanargmin", PlaceOfExtreme<kMinimum, Nans::kAreSkipped>},
      {"argmax", PlaceOfExtreme<kMaximum, Nans::kCount>},
      {"nanargmax", PlaceOfExtreme<kMaximum, Nans::kAreSkipped>},
      {"cumsum", RunningSum<Nans::kCount>},
      {"nancumsum", RunningSum<Nans::kAreSkipped>},
      {"min", Extreme<kMinimum>},
      {"nanmin", Extreme<kFmin>},
      {"max", Extreme<kMaximum>},
      {"nanmax", Extreme<kFmax>},
      {"any", AnyOrAll<kMaximum>},
      {"all", AnyOrAll<kMinimum>},
      {"count_nonzero", CountOfNonzero},
      {"linalg.norm", Norm},
  };
}

bool ReducesAllElements(const op::Routine& call) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"sum", "prod", "mean", "var", "std", "min", "max", "any", "all", "count_nonzero"});
  const RoutineRow* row = FindRoutine(call.function);
  return row != nullptr && call.arguments.size() == 1 &&
         std::ranges::count(kNames, absl::StripPrefix(row->name, "nan")) > 0;
}

}  // namespace tensift::ops
