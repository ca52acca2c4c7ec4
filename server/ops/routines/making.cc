// The routines that make a new tensor: of others, of a range, or of one value.

#include <algorithm>
#include <cmath>
#include <functional>

#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"

namespace tensift::ops {
namespace {

absl::StatusOr<std::vector<Term>> PartsToJoin(Arguments& given) {
  if (!given.IsSequence("arrays")) return Error(Reason::kWrongDtype, "arrays must be a sequence");
  if (given.Items("arrays").empty())
    return Error(Reason::kInvalidValue, "there is nothing to join");
  return given.Items("arrays");
}

Term Join(Arguments& given, const std::vector<Term>& parts, int axis) {
  // From the highest kind down, as NumPy does: int8, uint8 and float16 meet in float16.
  std::vector<DType> dtypes;
  std::ranges::transform(parts, std::back_inserter(dtypes), &Term::dtype);
  std::ranges::sort(dtypes, std::greater(), KindOf);
  DType common = dtypes[0];
  for (const DType dtype : dtypes) common = Promote(common, dtype);
  const std::optional<DType> wanted = given.DTypeOption();
  if (wanted && KindOf(dtypes[0]) > KindOf(*wanted)) {
    return Error(Reason::kWrongDtype, dtypes[0], " cannot be joined into ", *wanted,
                 "; cast it first");
  }
  return Joined(parts, axis, wanted.value_or(common));
}

absl::Status CheckJoinable(const std::vector<Term>& parts, const AxisSet& free) {
  for (const Term& part : parts) {
    RETURN_IF_ERROR(part.status());
    if (free.Collapsed(part.shape()) == free.Collapsed(parts[0].shape())) continue;
    return Error(Reason::kShapeMismatch, "array ", &part - parts.data(), " has shape ",
                 FormatShape(part.shape()), ", which does not go with the first one's, ",
                 FormatShape(parts[0].shape()));
  }
  return absl::OkStatus();
}

Term Concatenate(Arguments& given) {
  ASSIGN_OR_RETURN(std::vector<Term> parts, PartsToJoin(given));
  if (given.IsNone("axis")) std::ranges::transform(parts, parts.begin(), &Term::Flat);
  RETURN_IF_ERROR(parts[0].status());
  if (parts[0].rank() == 0)
    return Error(Reason::kInvalidValue, "0-d tensors have no axis to join along; stack them");
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given.Integer("axis", 0), parts[0].rank()));
  RETURN_IF_ERROR(CheckJoinable(parts, AxisSet::Range(axis, axis + 1)));
  return Join(given, parts, axis);
}

Term Stack(Arguments& given) {
  ASSIGN_OR_RETURN(std::vector<Term> parts, PartsToJoin(given));
  if (given.IsNone("axis")) return Error(Reason::kWrongDtype, "axis must be an integer");
  RETURN_IF_ERROR(CheckJoinable(parts, {}));
  Shape shape = parts[0].shape();
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given.Integer("axis", 0), parts[0].rank() + 1));
  shape.insert(shape.begin() + axis, 1);
  RETURN_IF_ERROR(CheckShape(shape));
  for (Term& part : parts) part = part.Reshaped(shape);
  return Join(given, parts, axis);
}

// As in NumPy, the first two elements are rounded to the dtype, and the rest follow from their gap.
Term Arange(Arguments& given) {
  const auto number = [&](std::string_view name, int64_t otherwise) {
    const std::vector<Scalar> numbers = given.Numbers(name);
    return numbers.empty() ? Scalar(otherwise) : numbers[0];
  };
  Scalar start = number("start_or_stop", 0);
  const Scalar stop = given.Has("stop") ? number("stop", 0) : std::exchange(start, int64_t{0});
  const Scalar step = number("step", 1);
  const auto exact = RealPartOf<long double>;
  if (exact(step) == 0) return Error(Reason::kInvalidValue, "step cannot be zero");
  DType own = DType::kInt64;
  for (const Scalar& one : {start, stop, step}) own = Promote(own, DefaultDType(one));
  const bool is_whole = own == DType::kInt64;
  const double span = RealPartOf(stop) - RealPartOf(start);
  const double steps = is_whole ? static_cast<double>((exact(stop) - exact(start)) / exact(step))
                                : span / RealPartOf(step);
  // A step that is too long to count still starts somewhere.
  const double length = steps == 0 && span != 0 && !std::signbit(steps) ? 1 : std::ceil(steps);
  if (!(length <= kMaxElements))
    return Error(Reason::kInvalidValue, "the range has too many elements");
  const Shape shape = {static_cast<int64_t>(std::max(length, 0.0))};
  const DType dtype = given.DTypeOption().value_or(own);
  if (dtype == DType::kBool && length > 2)
    return Error(Reason::kWrongDtype, "a range of bools has at most two");

  Context& context = given.context();
  if (length < 1) return {context, Tensor{dtype, shape}};
  const Term first = Term(context, start).As(dtype);
  if (length < 2) return first.Broadcast(shape);
  const Scalar next = is_whole ? Scalar(static_cast<int64_t>(exact(start) + exact(step)))
                               : RealPartOf(start) + RealPartOf(step);
  const Term second = Term(context, next).As(dtype);
  const Term places = RampAlong(context, shape, 0);
  const Term gap = second.Number() - first.Number();
  return Where(places == 1, second, (first.Number() + places.As(gap.dtype()) * gap).As(dtype))
      .Computed();
}

// It stays one element until something needs the rest in memory.
Term Like(Arguments& given, const Term& value) {
  given.Word("order", {"K", "C", "F", "A"});
  const Term model = given.Array();
  const Shape shape = given.Has("shape") ? given.Sizes("shape") : model.shape();
  RETURN_IF_ERROR(CheckShape(shape));
  RETURN_IF_ERROR(CheckAssignable(value.shape(), shape));
  return value.As(given.DTypeOption().value_or(model.dtype())).Broadcast(shape);
}

template <bool kValue>
Term LikeOf(Arguments& given) {
  return Like(given, {given.context(), Scalar(kValue)});
}

}  // namespace

std::vector<Implementation> Making() {
  return {
      {"concatenate", Concatenate},
      {"stack", Stack},
      {"arange", Arange},
      {"full_like", [](Arguments& given) { return Like(given, given.Operand("fill_value")); }},
      {"zeros_like", LikeOf<false>},
      {"ones_like", LikeOf<true>},
      {"empty_like", LikeOf<false>},
  };
}

}  // namespace tensift::ops
