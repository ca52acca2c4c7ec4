#include "server/ops/term.h"

#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/mask.h"
#include "server/ops/numbers.h"

namespace tensift::ops {

template <class Use>
Term Term::Join(const Term& a, const Term& b, Use use) {
  RETURN_IF_ERROR(a.status());
  RETURN_IF_ERROR(b.status());
  Context& context = a.context_ ? *a.context_ : *b.context_;
  return {context, use(context, *a.argument_, *b.argument_)};
}

Shape Term::shape() const {
  const ShapeSpan own = argument_.ok() ? ShapeOf(*argument_) : ShapeSpan();
  return {own.begin(), own.end()};
}

absl::StatusOr<Value> Term::value() const {
  RETURN_IF_ERROR(status());
  if (const auto* own = std::get_if<Value>(&*argument_)) return *own;
  return ops::As(*context_, *argument_, {dtype()});
}

absl::StatusOr<Formula> Term::formula() const {
  ASSIGN_OR_RETURN(const Value own, value());
  return FormulaOf(*context_, own);
}

absl::StatusOr<Tensor> Term::tensor() const {
  RETURN_IF_ERROR(status());
  return DenseAs(*context_, *argument_, {dtype()});
}

absl::StatusOr<bool> Term::HasAny() const {
  ASSIGN_OR_RETURN(const Value own, value());
  ASSIGN_OR_RETURN(const CountedMask mask, Count(*context_, own, /*guess=*/0, Decides::kCourse));
  return mask.trues > 0;
}

Term Term::As(Type type) const {
  RETURN_IF_ERROR(status());
  return {*context_, ops::As(*context_, *argument_, type)};
}

Term Term::As(DType to) const { return to == dtype() && !scalar() ? *this : As(Type{to}); }

Term Term::Reinterpreted(DType to) const {
  if (to == dtype()) return *this;
  return As(Type{dtype()}).Then([&](Context& context, const Value& x) {
    return Apply(context, kernels::Reinterpret{}, {to}, {x});
  });
}

Term Term::Number() const {
  return Then([](Context& context, const Value& x) { return AsNumber(context, x, x.dtype()); });
}

Term Term::Part(int which) const {
  return Then([&](Context& context, const Value& z) { return PartOf(context, z, which); });
}

Term Term::Computed() const { return Then(Dense); }

Term Term::Sliced(const Slicing& slicing) const {
  return Then([&](Context& context, const Value& x) { return Repeated(context, x, slicing); });
}

Term Term::Broadcast(ShapeSpan to) const {
  return Then([&](Context& context, const Value& x) { return ops::Broadcast(context, x, to); });
}

Term Term::Reshaped(const Shape& to) const {
  if (to == shape()) return Broadcast(to);
  return Then([&](Context& context, const Value& x) { return ops::Reshaped(context, x, to); });
}

Term Term::Moved(int from, int to) const {
  RETURN_IF_ERROR(status());
  Slicing slicing = Slicing::All(shape());
  const Slicing::Range moved = slicing.axes[from];
  slicing.axes.erase(slicing.axes.begin() + from);
  slicing.axes.insert(slicing.axes.begin() + to, moved);
  return Sliced(slicing);
}

Term Term::Last(int64_t begin, int64_t end, int64_t step) const {
  RETURN_IF_ERROR(status());
  Slicing slicing = Slicing::All(shape());
  slicing.starts.resize(rank());
  slicing.starts.back() = begin < end ? begin : 0;
  slicing.axes.back() = {CeilDiv(end - begin, step), rank() - 1, step};
  return Sliced(slicing);
}

Term Calculate(Function function, const Term& a, const Term& b) {
  return Term::Join(a, b, [&](Context& context, const Argument& x, const Argument& y) {
    return Calculate(context, function, x, y);
  });
}

Term Compare(op::Compare::Op relation, const Term& a, const Term& b) {
  return Term::Join(a, b, [&](Context& context, const Argument& x, const Argument& y) {
    return Compare(context, relation, x, y);
  });
}

Term Where(const Term& mask, const Term& a, const Term& b) {
  RETURN_IF_ERROR(a.status());
  RETURN_IF_ERROR(b.status());
  return mask.As(kBit).Then([&](Context& context, const Value& bits) -> absl::StatusOr<Value> {
    const Type type{CommonDType(*a.argument_, *b.argument_)};
    RETURN_IF_ERROR(
        BroadcastTogether({{"mask", bits.shape()}, {"a", a.shape()}, {"b", b.shape()}}).status());
    ASSIGN_OR_RETURN(const Value x, As(context, *a.argument_, type));
    ASSIGN_OR_RETURN(const Value y, As(context, *b.argument_, type));
    return Apply(context, kernels::Choose{}, type, {bits, x, y});
  });
}

Term IsNan(const Term& x) {
  return x.Then([](Context& context, const Value& own) { return IsNan(context, own); });
}

Term IsFinite(const Term& x) {
  return x.Then([](Context& context, const Value& own) { return IsFinite(context, own); });
}

Term Joined(absl::Span<const Term> parts, int axis, DType dtype) {
  for (const Term& part : parts) RETURN_IF_ERROR(part.status());
  Shape shape = parts[0].shape();
  for (const Term& part : parts.subspan(1)) {
    shape[axis] += part.shape()[axis];
    RETURN_IF_ERROR(CheckResult(shape));
  }
  Context& context = parts[0].context();
  ASSIGN_OR_RETURN(Tensor joined, context.Allocate({dtype}, shape));
  Layout place = LayoutOf(shape);
  for (const Term& part : parts) {
    Axis& along = place.axes[axis];
    along.size = part.shape()[axis];
    ASSIGN_OR_RETURN(const Formula formula, part.As(Type{dtype}).formula());
    RETURN_IF_ERROR(WriteInto(context, formula, joined, place));
    place.offset += along.size * along.stride;
  }
  return {context, std::move(joined)};
}

Term RampAlong(Context& context, ShapeSpan shape, int axis) {
  Layout layout = Layout::Broadcast({}, shape);
  layout.axes[axis].stride = 1;
  return {context, Formula::RampOver(std::move(layout))};
}

}  // namespace tensift::ops
